"""What a search asks and answers. Field names are the JSON keys."""

from typing import Literal

from msgspec import Struct

from webcore.settings import Order

MAX_LIMIT = 100
MAX_OFFSET = 10_000
MAX_TOP = 10_000
MAX_SUGGESTIONS = 20


class SearchRequest(Struct, frozen=True):
    query: str
    order: Order = "pagerank"
    limit: int = 10
    offset: int = 0
    domains: tuple[str, ...] = ()  # names; none means all
    explain: bool = False
    snapshot: str | None = None  # a number or a label; None is the published one


class Result(Struct, frozen=True, omit_defaults=True):
    """Matches are [start, end) positions, counted in code points."""

    url: str
    title: str
    domain: str
    score: float  # PageRank, in either order
    snippet: str
    matches: list[tuple[int, int]]
    title_matches: list[tuple[int, int]]
    explanation: dict[str, float] | None = None  # parts that add up to what the order sorts by


class SearchResponse(Struct, frozen=True):
    query: str
    order: Order
    total: int
    offset: int
    limit: int
    snapshot: int
    partial: bool
    missing: list[str]  # domains whose worker did not answer
    ignored: list[str]  # stop words
    counts: dict[str, int]  # matches by domain, before the `domains` filter
    did_you_mean: str | None
    notice: str | None  # such as that the query has only stop words
    results: list[Result]


class Suggestions(Struct, frozen=True):
    query: str
    snapshot: int
    partial: bool
    suggestions: list[str]  # whole queries: what was typed, with its last word completed


class Ranked(Struct, frozen=True):
    url: str
    kind: Literal["page", "document"]
    score: float
    title: str
    domain: str


class Top(Struct, frozen=True):
    snapshot: int
    partial: bool
    missing: list[str]
    top: list[Ranked]
