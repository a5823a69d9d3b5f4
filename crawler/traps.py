"""Crawler trap detection: calendars, faceted navigation and ever-deeper paths.

Size alone is never suspect, since a large site has many URLs of one shape. A URL is suspect when
it only rearranges what is known, or names a date on which nothing can have been published.
"""

import re
from collections import Counter
from datetime import date
from itertools import pairwise

from webcore.interning import HashCounter, HashIndex, StringList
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
_FOUR_DIGITS = re.compile(r"\d{4}")

_CALENDAR = re.compile(
    r"calend|kalend|scheduler|(?<![a-z])(?:i?cal|events?|schedules?|bookings?)(?![a-z])"
)
_CALENDAR_STEM = re.compile("cal|kalend|event|schedule|booking")  # a quicker, looser test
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


class Traps:
    """`limit` suspect URLs of each pattern are let through; 0 turns detection off."""

    def __init__(self, limit: int, this_year: int | None = None) -> None:
        self._limit = limit
        self._years = range(FIRST_YEAR, (this_year or date.today().year) + 2)
        # Any URL may add to these, so they keep only hashes.
        self._suspects = HashCounter()  # by pattern
        self._queries = HashCounter()  # what the queries of each path have held so far
        self._names = HashIndex()
        self._steps = HashIndex()  # a folder, and one directly inside it
        self._name_sets = HashIndex()  # the sorted segments of a path
        self._first_orders = StringList()  # of each of those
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
        if self._suspects.add(pattern, 0) >= max(self._limit, allowance):
            return pattern
        self._suspects.add(pattern)
        return None

    def _shuffled_path(self, host: str, segments: list[str]) -> str | None:
        """Detect permuted paths, which relative links make on a page that answers at any path."""
        is_deep = len(segments) > _DIGIT_TREE_DEPTH
        steps = list(pairwise(name for name in segments if is_deep or not name.isdigit()))
        known = len(self._names)
        for name in segments:
            self._names.add(hash(name))
        for step in steps:
            self._steps.add(hash(step))
        ends_in_facets = self._ends_in_movable_names(segments)
        if len(self._names) > known:
            return None
        turns = sum(hash((inner, outer)) in self._steps for outer, inner in steps)
        if turns < _MIN_TURNS and not ends_in_facets:
            return None
        return self._count(f"the same folders in ever new orders: {host}/{segments[0]}/...")

    def _ends_in_movable_names(self, segments: list[str]) -> bool:
        """Detect facets in a path, such as /colour/red/size/m/: they also occur in other orders."""
        if len(segments) < _MIN_MOVED:
            return False
        number = self._name_sets.add(hash(tuple(sorted(segments))))
        if number == len(self._first_orders):
            self._first_orders.append("/".join(segments))
        else:
            first = self._first_orders[number].split("/")
            moved = {a for a, b in zip(segments, first, strict=False) if a != b}
            if sum(not name.isdigit() for name in moved) >= _MIN_MOVED:
                self._movable |= moved
        return self._movable.issuperset(segments[-_MIN_MOVED:])

    def _calendar(self, host: str, rest: str) -> str | None:
        """Detect calendars. URLs share a pattern if they differ in nothing but their dates."""
        if _names_calendar(rest):
            shape = _CALENDAR_PARAMETER.sub(r"\1{date}", _CALENDAR_DATE.sub("{date}", rest))
            shape = _DATE.sub("{date}", shape)
        elif _FOUR_DIGITS.search(rest) and any(
            int("".join(year)) not in self._years for year in _DATE.findall(rest)
        ):
            shape = _DATE.sub("{date}", _DATE_PARAMETER.sub(r"\1{date}", rest))
        else:
            return None
        return self._count(f"calendar: {host}{shape}") if shape != rest else None

    def _facets(self, place: str, query: str) -> str | None:
        if _NESTED_URL.search(query):
            return f"a query that nests inside itself: {place}?..."
        choices = [
            (_LIST_INDEX.sub("", name), value)
            for name, _, values in (pair.partition("=") for pair in query.split("&"))
            for value in _LIST_SEPARATOR.split(values)
        ]
        times = Counter(name for name, _ in choices)
        tally = self._queries.add
        urls = tally((place, "urls"))
        forms = tally((place, "forms"), 0)  # distinct lists of parameter names, up to a few
        if forms <= _MIN_FACETS + 1 and tally((place, "form", *(name for name, _ in choices))) == 1:
            forms = tally((place, "forms"))
        new = [name for name, value in choices if tally((place, "value", name, value)) == 1]
        distinct_values, facets = tally((place, "values"), len(new)), 0
        new_values = Counter(new)
        for name, count in times.items():
            values = tally((place, "values", name), new_values[name])
            uses = tally((place, "uses", name))
            facets += count * (count > 1 or values > 1 or uses < urls)
        if new or facets < _MIN_FACETS:
            return None
        # Facets come and go freely, whereas the parts of a key are added in one order.
        is_key = facets == _MIN_FACETS and forms <= _MIN_FACETS + 1
        is_key &= len(times) == len(choices)
        allowance = (KEYS_PER_VALUE if is_key else COMBINATIONS_PER_VALUE) * distinct_values
        return self._count(f"combinations of parameters: {place}?...", allowance)


def _names_calendar(text: str) -> bool:
    return bool(_CALENDAR_STEM.search(lower := text.lower()) and _CALENDAR.search(lower))


def is_calendar_view(url: str) -> bool:
    """Whether the URL names a calendar and a date, and not one event on that date."""
    rest = url[url.index("/", 8) :]
    if not _names_calendar(rest):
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
