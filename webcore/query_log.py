"""The query log's lines: making them, and counting them. No I/O.

A line has three fields between tabs: the query, the number of results, and the URL that was
clicked. A search leaves the last empty, and a click the second. No line has a time, so that none
can be matched with a web server's log; a file holds one day, in UTC.
"""

import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from webcore.plaintext import printable

MAX_LOGGED_LENGTH = 200  # characters of a query
EMAIL, NUMBER = "[email]", "[number]"

_SPACED_AT = re.compile(r" ?(?:@|%40) ?(?=[^ .@]+\.\w)")
_DIGIT_GROUPS = re.compile(r"\+?\d+(?:[ ().,/_\N{HYPHEN}-\N{HORIZONTAL BAR}-]{1,3}\d+)*")
_YEARS = re.compile(r"(?:(?:19|20)\d\d\D+)+(?:19|20)?\d\d")
_LONG_RUN = re.compile(r"\d{6}")
_LONG_NUMBER = 7  # digits, in groups


def log_day(days_ago: int = 0) -> str:
    return (datetime.now(UTC) - timedelta(days_ago)).date().isoformat()


def logged(query: str) -> str:
    """In lower case, with single spaces, and with what may identify a person masked."""
    text = " ".join(printable(unicodedata.normalize("NFKC", query)).split())
    words = _SPACED_AT.sub("@", text).split()
    masked = (EMAIL if "@" in w[1:-1] else w if w == "OR" else w.lower() for w in words)
    return _DIGIT_GROUPS.sub(_masked_number, " ".join(masked))[:MAX_LOGGED_LENGTH].rstrip()


def _masked_number(found: re.Match[str]) -> str:
    text = found[0]
    is_long = _LONG_RUN.search(text) or sum(map(str.isdecimal, text)) >= _LONG_NUMBER
    return NUMBER if is_long and not _YEARS.fullmatch(text) else text


def search_line(query: str, results: int) -> bytes:
    return f"{logged(query)}\t{results}\t\n".encode()


def click_line(query: str, url: str) -> bytes:
    return f"{logged(query)}\t\t{printable(url)}\n".encode()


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


class QueryTally:
    def __init__(self, days: Iterable[str]) -> None:
        self.trend = {day: DayCount(day) for day in days}
        self.damaged = 0  # lines
        # Queries stay encoded until they are reported.
        self._searches, self._empty = Counter[bytes](), Counter[bytes]()
        self._clicks, self._pairs = Counter[bytes](), Counter[tuple[bytes, bytes]]()

    def add(self, day: str, lines: bytes) -> None:
        totals, searches = self.trend[day], self._searches
        for line, count in Counter(lines.splitlines()).items():
            query, _, rest = line.partition(b"\t")
            results, tab, url = rest.partition(b"\t")
            if results.isdigit() and tab and not url:
                searches[query] = searches.get(query, 0) + count
                totals.searches += count
                if results == b"0":
                    self._empty[query] += count
                    totals.no_results += count
            elif url and not results:
                self._clicks[query] += count
                self._pairs[query, url] += count
                totals.clicks += count
            elif line:
                self.damaged += count

    def report(self, limit: int, problems: list[str]) -> QueryReport:
        searches, empty, clicks = self._searches, self._empty, self._clicks
        answered = {q: n - empty.get(q, 0) for q, n in searches.items() if q not in clicks}
        trend = [DayCount(d.day, d.searches, d.no_results, d.clicks) for d in self.trend.values()]
        return QueryReport(
            days=len(trend),
            searches=sum(each.searches for each in trend),
            top=[TopQuery(_text(q), n, clicks[q]) for q, n in _commonest(searches, limit)],
            no_results=[FailingQuery(_text(q), n) for q, n in _commonest(empty, limit)],
            no_clicks=[FailingQuery(_text(q), n) for q, n in _commonest(answered, limit)],
            trend=trend,
            problems=problems,
        )

    def clicked_pairs(self) -> list[tuple[str, str, int]]:
        """Each query with each URL that was clicked for it, and how often; commonest first."""
        pairs = sorted(self._pairs.items(), key=lambda each: (-each[1], each[0]))
        return [(_text(query), _text(url), count) for (query, url), count in pairs]


def _commonest(counts: dict[bytes, int], limit: int) -> list[tuple[bytes, int]]:
    """Equal counts are in alphabetical order."""
    least = max(min(heapq.nlargest(limit, counts.values()), default=1), 1)
    above = sorted((-n, query) for query, n in counts.items() if n > least)
    tied = heapq.nsmallest(limit - len(above), (q for q, n in counts.items() if n == least))
    return [(query, -n) for n, query in above] + [(query, least) for query in tied]


def _text(field: bytes) -> str:
    return field.decode(errors="replace")
