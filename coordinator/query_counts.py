"""Counts the query log's lines. Queries are grouped by a 64-bit hash, in arrays. No I/O."""

import heapq
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from webcore.arrays import Array, run_starts

_TAB, _NEWLINE, _ZERO = b"\t\n0"
_SEARCHES, _EMPTY, _CLICKS = range(3)


class TopQuery(Struct, frozen=True):
    query: str
    count: int
    clicks: int


class FailingQuery(Struct, frozen=True):
    query: str
    count: int


class DayCount(Struct):
    day: str
    searches: int = 0
    no_results: int = 0
    clicks: int = 0


class QueryReport(Struct, frozen=True):
    days: int
    searches: int
    top: list[TopQuery]
    no_results: list[FailingQuery]
    no_clicks: list[FailingQuery]  # they had results
    trend: list[DayCount]  # every day, oldest first
    problems: list[str]  # why some lines are not counted


class _Counts(NamedTuple):
    keys: Array
    queries: Array  # encoded
    counts: Array  # a row each for searches, those with no result, and clicks

    def grouped(self) -> "_Counts":
        order = self.keys.argsort()
        keys = self.keys[order]
        firsts = run_starts(keys)[:-1]
        counts = np.add.reduceat(self.counts.take(order, axis=1), firsts, axis=1, dtype=np.int64)
        return _Counts(keys[firsts], self.queries[order[firsts]], counts)


class QueryTally:
    """`with_pairs` keeps the clicked URLs too."""

    def __init__(self, days: Iterable[str], with_pairs: bool = False) -> None:
        self.trend = {day: DayCount(day) for day in days}
        self.damaged = 0  # lines
        self._parts = [_Counts(np.empty(0, np.int64), np.empty(0, object), np.empty((3, 0), int))]
        self._click_lines = Counter[bytes]() if with_pairs else None

    def add(self, day: str, lines: bytes) -> None:
        data = np.frombuffer(lines, np.uint8)
        separators = np.flatnonzero(data <= _NEWLINE)
        closing = np.flatnonzero(data[separators] == _NEWLINE)
        starts = np.concatenate(([0], separators[closing] + 1))[:-1]
        has_three_fields = np.diff(closing, prepend=-1) == 3
        start, last = starts[has_three_fields], closing[has_three_fields]
        first_tab, second_tab, end = (separators[last - n] for n in (2, 1, 0))
        has_results, has_url = second_tab - first_tab > 1, end - second_tab > 1
        is_search, is_click = has_results & ~has_url, has_url & ~has_results
        counts = np.array([is_search, is_search & (data[first_tab + 1] == _ZERO), is_click])

        queries = [lines[a:b] for a, b in zip(start.tolist(), first_tab.tolist(), strict=True)]
        keys = np.fromiter(map(hash, queries), np.int64, len(queries))
        self._parts.append(_Counts(keys, np.fromiter(queries, object, len(keys)), counts).grouped())
        if self._click_lines is not None:
            spans = zip(start[is_click].tolist(), end[is_click].tolist(), strict=True)
            self._click_lines.update(lines[a:b] for a, b in spans)
        (searches, empty, clicks), totals = counts.sum(axis=1).tolist(), self.trend[day]
        totals.searches += searches
        totals.no_results += empty
        totals.clicks += clicks
        self.damaged += len(closing) - searches - clicks

    def report(self, limit: int, problems: list[str]) -> QueryReport:
        joined = (np.concatenate(each, axis=-1) for each in zip(*self._parts, strict=True))
        self._parts = [total := _Counts(*joined).grouped()]
        searches, empty, clicks = total.counts

        def commonest(counts: Array) -> list[tuple[str, int, int]]:
            rows = _commonest(counts, total.queries, limit)
            return [(_text(total.queries[n]), counts.item(n), clicks.item(n)) for n in rows]

        unclicked = (searches - empty) * (clicks == 0)
        return QueryReport(
            days=len(self.trend),
            searches=int(searches.sum()),
            top=[TopQuery(*each) for each in commonest(searches)],
            no_results=[FailingQuery(*each[:2]) for each in commonest(empty)],
            no_clicks=[FailingQuery(*each[:2]) for each in commonest(unclicked)],
            trend=list(map(replace, self.trend.values())),
            problems=problems,
        )

    def clicked_pairs(self) -> list[tuple[str, str, int]]:
        """Each query with each URL that was clicked for it, and how often; commonest first."""
        assert self._click_lines is not None
        lines = sorted(self._click_lines.items(), key=lambda each: (-each[1], each[0]))
        pairs = ((_text(line).partition("\t\t"), count) for line, count in lines)
        return [(query, url, count) for (query, _, url), count in pairs]


def _commonest(counts: Array, queries: Array, limit: int) -> list[int]:
    """Their places. Equal counts are in alphabetical order."""
    least = max(np.partition(counts, -limit)[-limit], 1) if 0 < limit < len(counts) else 1
    places = np.flatnonzero(counts >= least)
    rows = zip((-counts[places]).tolist(), queries[places].tolist(), places.tolist(), strict=True)
    return [place for *_, place in heapq.nsmallest(limit, rows)]


def _text(field: bytes) -> str:
    return field.decode(errors="replace")
