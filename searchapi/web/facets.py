"""The search page's filters by type, date and language: which are offered, and their labels."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, NamedTuple

from babel import Locale

from searchapi.schema import SearchResponse
from searchapi.web.navigation import PageParameters, link

TYPE_NAMES: Mapping[str, str] = {
    "html": "Web page",
    "pdf": "PDF",
    "word": "Word",
    "slides": "Slides",
    "sheet": "Spreadsheet",
    "text": "Text",
}
_IN_VIEW = 6  # choices of one facet; the rest are collapsed
_ENGLISH = Locale("en")


class Choice(NamedTuple):
    label: str
    matches: int
    chosen: bool
    link: str  # which sets the filter, or removes it if it is chosen


class Facet(NamedTuple):
    heading: str
    in_view: list[Choice]
    folded: list[Choice]

    @property
    def is_chosen(self) -> bool:
        return any(choice.chosen for choice in self.in_view)


def offered(params: PageParameters, answer: SearchResponse) -> list[Facet]:
    """The facets that are in use, or that would divide the results."""
    groups = {
        "Type": _choices(params, "type", answer.facets["type"], TYPE_NAMES.__getitem__),
        "Date": _years(params, answer.facets["year"], answer.total),
        "Language": _choices(params, "lang", answer.facets["lang"], _language_name),
    }
    return [_facet(heading, choices) for heading, choices in groups.items() if choices]


def cleared(params: PageParameters) -> str:
    """The link to the same search with none of these filters."""
    return link(params, type=(), lang=(), after=None, before=None)


def day(moment: str | date) -> str:
    value = moment if isinstance(moment, date) else date.fromisoformat(moment[:10])
    return f"{value.day} {value:%B %Y}"


def _facet(heading: str, choices: list[Choice]) -> Facet:
    shown = len(choices) if len(choices) == _IN_VIEW + 1 else _IN_VIEW
    in_view = [each for place, each in enumerate(choices) if place < shown or each.chosen]
    return Facet(heading, in_view, [each for each in choices[shown:] if not each.chosen])


def _choices(
    params: PageParameters, name: str, counts: dict[str, int], label: Callable[[str], str]
) -> list[Choice]:
    chosen: tuple[str, ...] = getattr(params, name)
    if len(counts) < 2 and not chosen:
        return []
    choices = []
    for value in dict.fromkeys((*counts, *chosen)):
        then = tuple(each for each in chosen if each != value) if value in chosen else (value,)
        changes: dict[str, Any] = {name: then}
        choices.append(
            Choice(label(value), counts.get(value, 0), value in chosen, link(params, **changes))
        )
    return choices


def _years(params: PageParameters, counts: dict[str, int], total: int) -> list[Choice]:
    """One choice for each year, after any other range of days that the address names."""
    after, before, any_time = params.after, params.before, link(params, after=None, before=None)
    if not (after or before) and all(count == total for count in counts.values()):
        return []
    choices = []
    for year, count in counts.items():
        first, last = date(int(year), 1, 1), date(int(year), 12, 31)
        is_chosen = (first, last) == (after, before)
        target = any_time if is_chosen else link(params, after=first, before=last)
        choices.append(Choice(year, count, is_chosen, target))
    if (after or before) and not any(choice.chosen for choice in choices):
        choices.insert(0, Choice(_range_name(after, before), total, True, any_time))
    return choices


def _range_name(after: date | None, before: date | None) -> str:
    if after and (after, before) == (date(after.year, 1, 1), date(after.year, 12, 31)):
        return str(after.year)
    if after and before:
        return f"{day(after)} to {day(before)}"
    return f"Since {day(after)}" if after else f"Until {day(before or date.max)}"


def _language_name(tag: str) -> str:
    return str(_ENGLISH.languages.get(tag, tag))
