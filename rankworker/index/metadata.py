"""What the index stores of a page beside its text: type, date, language and section fragments."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np

from webcore.arrays import Array, Ints, Mask, Strings, owners_of, starts_of
from webcore.columns import Columns
from webcore.query.tree import Filters
from webcore.records import FILE_TYPES, Text

_YEAR = 10_000  # dates are stored as the number YYYYMMDD, and 0 is none


class Metadata:
    """Collects the columns, a page at a time."""

    def __init__(self) -> None:
        self.titles: list[str] = []
        self._types, self._dates, self._languages = array("B"), array("i"), array("i")
        self._tags: dict[str, int] = defaultdict(count().__next__)
        self._section_starts, self._section_places = array("q", [0]), array("q")
        self._fragments: list[str] = []

    def add(self, text: Text, numbers: list[int], distinct: Iterable[int]) -> None:
        """`numbers` are those of `text.blocks`; `distinct` are the page's blocks as indexed."""
        self.titles.append(text.title or next((text.blocks[each] for each in text.headings), ""))
        self._types.append(FILE_TYPES.index(text.type))
        self._dates.append(int(text.date.replace("-", "") or 0))
        self._languages.append(self._tags[text.language])
        if text.sections:
            places = dict(zip(distinct, count()))
            # A block that the page repeats is indexed once, at its first place.
            reached = np.maximum.accumulate([0, *(places[number] for number in numbers)])
            self._section_places.extend(reached[at] + 1 for at, _ in text.sections)
            self._fragments += [fragment for _, fragment in text.sections]
        self._section_starts.append(len(self._fragments))

    def languages(self) -> tuple[list[str], Ints]:
        """The distinct tags, and for each page the position of its own."""
        return list(self._tags), np.asarray(self._languages)

    def columns(self, page_starts: Ints, quotable: Mask) -> dict[str, Array | Strings]:
        """A section's place counts only the `quotable` blocks of its page."""
        starts, before = np.asarray(self._section_starts), starts_of(quotable)
        firsts = page_starts[owners_of(starts)]
        places = before[firsts + np.asarray(self._section_places)] - before[firsts]
        return {
            "types": np.asarray(self._types),
            "dates": np.asarray(self._dates),
            "language_tags": Strings.of(self._tags),
            "languages": np.asarray(self._languages),
            "section_starts": starts,
            "section_places": places.astype(np.int32),
            "fragments": Strings.of(self._fragments),
        }


class StoredMetadata:
    """An index of format 1 has none: its pages are HTML, with no date or language."""

    def __init__(self, columns: Columns, pages: int) -> None:
        self._columns = columns
        stored = "types" in columns
        self.types = columns["types"] if stored else np.zeros(pages, np.uint8)
        self.dates = columns["dates"] if stored else np.zeros(pages, np.int32)
        self.languages = columns["languages"] if stored else np.zeros(pages, np.int32)
        self.tags = list(columns.strings("language_tags")) if stored else [""]
        self._fragments = columns.strings("fragments") if stored else Strings.of([])
        years, year_numbers = np.unique(self.dates // _YEAR, return_inverse=True)
        types, type_numbers = np.unique(self.types, return_inverse=True)
        self._facets: dict[str, tuple[list[str], Array]] = {
            "type": ([FILE_TYPES[each] for each in types], type_numbers.astype(np.uint8)),
            "year": ([str(year or "") for year in years], year_numbers.astype(np.uint16)),
            "lang": (self.tags, self.languages),
        }

    def fragment(self, page: int, place: int) -> str:
        """The fragment of the section that holds the page's quotable block at `place`."""
        if not len(self._fragments):
            return ""
        first, last = self._columns["section_starts"][page : page + 2].tolist()
        section = bisect_right(self._columns["section_places"].data, place, first, last)
        return self._fragments[section - 1] if section > first else ""

    def passing(self, filters: Filters, pages: Ints) -> dict[str, Mask]:
        """For each facet that is filtered, which of `pages` pass."""
        masks = {}
        if filters.types:
            masks["type"] = np.isin(FILE_TYPES, filters.types)[self.types[pages]]
        if filters.languages:
            masks["lang"] = np.isin(self.tags, filters.languages)[self.languages[pages]]
        if filters.after or filters.before:
            dates = self.dates[pages]
            masks["year"] = (dates >= (filters.after or 1)) & (dates <= (filters.before or 1 << 30))
        return masks

    def count(self, facet: str, pages: Ints) -> dict[str, int]:
        """How many of `pages` have each value of the facet. The empty value is unknown."""
        values, numbers = self._facets[facet]
        if len(values) == 1:
            return {values[0]: len(pages)}
        return dict(zip(values, np.bincount(numbers.take(pages)).tolist(), strict=False))
