"""Crawler trap detection: calendars, faceted navigation and ever-deeper paths.

Size alone is never suspect, since a large site has many URLs of one shape. A URL is suspect when
it only rearranges what is known, or names a date on which nothing can have been published.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise

from webcore.urls import document_key

MAX_SEGMENTS = 40
MAX_REPEATS = 4  # of a run of segments, back to back
FIRST_YEAR = 1850
COMBINATIONS_PER_VALUE = 10
KEYS_PER_VALUE = 100  # where three parameters may name a record, as in ?term=&subject=&number=

_MIN_FACETS = 3
_MIN_MOVED = 3  # two folders that swap are ordinary, as in /translate/en/de/
_MIN_TURNS = 4  # steps from folder to folder that were also seen the other way round
_DIGIT_TREE_DEPTH = 10  # down to which numbers may come in any order, as in /1/2/1/3/
_SHOWN = 200

_CALENDAR = re.compile(
    r"calend|kalend|scheduler|(?<![a-z])(?:i?cal|events?|schedules?|bookings?)(?![a-z])", re.I
)
_YEAR, _MONTH, _DAY = r"[12]\d{3}", r"(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])"
_DATE = re.compile(
    rf"(?<!\d)(?:({_YEAR})(?:[-/]|%2F){_MONTH}(?:(?:[-/]|%2F){_DAY})?"
    rf"|\d\d?(?:[-.]|%2F)\d\d?(?:[-.]|%2F)({_YEAR}))(?!\d)"
    rf"|(?<=[?&/_])(?:year|yr)[=/]({_YEAR})(?!\d)",
    re.I,
)
# Where the URL itself speaks of a calendar, much else is a date too.
_CALENDAR_DATE = re.compile(
    rf"(?<!\d)(?<!id=)(?:\d{{4}}(?:(?:[-/.]|%2F)W?\d\d?){{1,2}}"
    rf"|{_YEAR}{_MONTH}{_DAY}?|\d{{8}}00(?:000)?)(?!\d)|(?<==)(?<!id=)(?:\d{{10}}|\d{{13}})(?!\d)",
    re.I,
)
_DATE_PART = r"year|yr|month|mon?|week|day|date"
_DATE_PARAMETER = re.compile(rf"(?<=[?&/_])((?:{_DATE_PART})[=/])[^&/]+", re.I)
_CALENDAR_PARAMETER = re.compile(
    rf"(?<=[?&/_-])((?:{_DATE_PART})[=/]|(?:[ymwd]|ts|time|offset|start|end|from|to)=)[^&/]+", re.I
)
_VIEW = re.compile(r"=\{date\}|/\{date\}/?(?:\?|$)")
_EVENT_ID = re.compile(r"[?&]\w*id=|/event/", re.I)
_NESTED_URL = re.compile(r"%(?:25){4}|(?:\?[^?]*){6}|(?:amp(?:;|%3B)){4}")
_LIST_INDEX = re.compile(r"(?:\[|%5B)\d+(?:\]|%5D)$")
_LIST_SEPARATOR = re.compile(r"[,|]|%2C|%7C")


@dataclass
class _Queries:
    """What the queries of one path have held so far."""

    urls: int = 0
    uses: Counter[str] = field(default_factory=Counter)  # URLs that had each parameter
    values: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    distinct_values: int = 0
    forms: set[tuple[str, ...]] = field(default_factory=set)  # a few lists of parameter names


class Traps:
    """`limit` suspect URLs of each pattern are let through; 0 turns detection off."""

    def __init__(self, limit: int, this_year: int | None = None) -> None:
        self._limit = limit
        self._years = range(FIRST_YEAR, (this_year or date.today().year) + 2)
        self._suspects: Counter[str] = Counter()
        self._queries: dict[str, _Queries] = defaultdict(_Queries)
        self._names: set[str] = set()
        self._steps: set[tuple[str, str]] = set()  # a folder, and one directly inside it
        self._first_orders: dict[int, str] = {}  # by the hash of the sorted segments
        self._movable: set[str] = set()  # names that changed places between two such orders

    def trap_of(self, url: str) -> str | None:
        """None, or the pattern of the trap that `url` is in. Call it once for each URL."""
        if not self._limit:
            return None
        place, _, query = document_key(url).partition("?")
        host, *segments = place.removesuffix("/").split("/")
        pattern = (
            _endless_path(host, segments)
            or self._shuffled_path(host, segments)
            or self._calendar(host, document_key(url)[len(host) :])
            or (query and self._facets(place, query))
        )
        return pattern[:_SHOWN] if pattern else None

    def _count(self, pattern: str, allowance: int = 0) -> str | None:
        if self._suspects[pattern] >= max(self._limit, allowance):
            return pattern
        self._suspects[pattern] += 1
        return None

    def _shuffled_path(self, host: str, segments: list[str]) -> str | None:
        """Detect permuted paths, which relative links make on a page that answers at any path."""
        is_deep = len(segments) > _DIGIT_TREE_DEPTH
        steps = list(pairwise(name for name in segments if is_deep or not name.isdigit()))
        is_new = not self._names.issuperset(segments)
        self._names.update(segments)
        self._steps.update(steps)
        turns = sum((inner, outer) in self._steps for outer, inner in steps)
        ends_in_facets = self._ends_in_movable_names(segments)
        if is_new or (turns < _MIN_TURNS and not ends_in_facets):
            return None
        return self._count(f"the same folders in ever new orders: {host}/{segments[0]}/...")

    def _ends_in_movable_names(self, segments: list[str]) -> bool:
        """Detect facets in a path, such as /colour/red/size/m/: they also occur in other orders."""
        if len(segments) < _MIN_MOVED:
            return False
        first = self._first_orders.setdefault(hash(tuple(sorted(segments))), "/".join(segments))
        moved = {a for a, b in zip(segments, first.split("/"), strict=False) if a != b}
        if sum(not name.isdigit() for name in moved) >= _MIN_MOVED:
            self._movable |= moved
        return self._movable.issuperset(segments[-_MIN_MOVED:])

    def _calendar(self, host: str, rest: str) -> str | None:
        """Detect calendars. URLs share a pattern if they differ in nothing but their dates."""
        if _CALENDAR.search(rest):
            shape = _CALENDAR_PARAMETER.sub(r"\1{date}", _CALENDAR_DATE.sub("{date}", rest))
            shape = _DATE.sub("{date}", shape)
        elif any(int("".join(year)) not in self._years for year in _DATE.findall(rest)):
            shape = _DATE.sub("{date}", _DATE_PARAMETER.sub(r"\1{date}", rest))
        else:
            return None
        return self._count(f"calendar: {host}{shape}") if shape != rest else None

    def _facets(self, place: str, query: str) -> str | None:
        if _NESTED_URL.search(query):
            return f"a query that nests inside itself: {place}?..."
        known = self._queries[place]
        choices = [
            (_LIST_INDEX.sub("", name), value)
            for name, _, values in (pair.partition("=") for pair in query.split("&"))
            for value in _LIST_SEPARATOR.split(values)
        ]
        times = Counter(name for name, _ in choices)
        known.urls += 1
        known.uses.update(times.keys())
        if len(known.forms) <= _MIN_FACETS + 1:
            known.forms.add(tuple(name for name, _ in choices))
        values_before = known.distinct_values
        for name, value in choices:
            known.distinct_values += value not in known.values[name]
            known.values[name].add(value)
        facets = sum(
            count
            for name, count in times.items()
            if count > 1 or len(known.values[name]) > 1 or known.uses[name] < known.urls
        )
        if known.distinct_values > values_before or facets < _MIN_FACETS:
            return None
        # Facets come and go freely, whereas the parts of a key are added in one order.
        is_key = facets == _MIN_FACETS and len(known.forms) <= _MIN_FACETS + 1
        is_key &= len(times) == len(choices)
        allowance = (KEYS_PER_VALUE if is_key else COMBINATIONS_PER_VALUE) * known.distinct_values
        return self._count(f"combinations of parameters: {place}?...", allowance)


def is_calendar_view(url: str) -> bool:
    """Whether the URL names a calendar and a date, and not one event on that date."""
    rest = url[url.index("/", 8) :]
    if not _CALENDAR.search(rest):
        return False
    shape = _CALENDAR_PARAMETER.sub(r"\1{date}", _DATE.sub("{date}", rest))
    return bool(_VIEW.search(shape)) and not _EVENT_ID.search(rest)


def _endless_path(host: str, segments: list[str]) -> str | None:
    """Detect paths that are too deep or repeat themselves. None of these is admitted."""
    if len(segments) > MAX_SEGMENTS:
        return f"ever-deeper path: {host}/{segments[0]}/..."
    if len(segments) - len(set(segments)) < MAX_REPEATS:
        return None
    for length in range(1, len(segments) // (MAX_REPEATS + 1) + 1):
        for start in range(len(segments) - length * (MAX_REPEATS + 1) + 1):
            run = segments[start : start + length]
            repeated = run * (MAX_REPEATS + 1)
            if segments[start : start + len(repeated)] == repeated and not "".join(run).isdigit():
                return f"repeating path: {'/'.join([host, *segments[:start], *run, *run])}/..."
    return None
