"""What the searcher asks of shards and what they reply. These travel as MessagePack."""

from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from webcore.query.tree import Filters, Phrase, Query
from webcore.records import FileType
from webcore.settings import Order

Span: TypeAlias = tuple[int, int]
Sort: TypeAlias = Literal[Order, "date"]

FACETS = ("type", "year", "lang")


class QueryPhase(Struct, frozen=True, array_like=True, tag=0):
    """Counts the matches, and returns those ranked from `start` to before `stop`."""

    query: Query
    order: Sort
    start: int
    stop: int
    filters: Filters = Filters()
    explain: bool = False
    fetch_up_to: int = 0  # with no more hits than this, make their excerpts too
    prefer: int | None = None  # a domain whose pages gain in relevance
    with_vectors: bool = False  # give each hit the vector of its passage nearest to the query


class FetchPhase(Struct, frozen=True, array_like=True, tag=1):
    """Makes the snippets of pages that a `QueryPhase` returned."""

    query: Query
    pages: dict[str, list[int]]  # by shard


class Complete(Struct, frozen=True, array_like=True, tag=2):
    """Returns the terms that begin with `prefix` and are on the most pages that match `context`."""

    prefix: str
    context: Query
    domains: tuple[int, ...]
    after: str = ""  # the term that was typed before, and how many words before
    distance: int = 0
    forgiving: bool = False  # also auxiliary terms


class Correct(Struct, frozen=True, array_like=True, tag=3):
    """Returns the terms that are spelt most like each of these words."""

    words: list[str]
    forgiving: bool = False  # also auxiliary terms, and terms that are further away


class CountPages(Struct, frozen=True, array_like=True, tag=6):
    """Returns how many pages have each phrase, for a forgiving query's statistics."""

    phrases: dict[str, list[Phrase]]  # by shard


class DistinctiveTerms(Struct, frozen=True, array_like=True, tag=4):
    """Returns the terms that set each group of URLs apart."""

    groups: list[list[str]]


class OpenIndex(Struct, frozen=True, array_like=True, tag=5):
    """Opens the shard's index, and returns its summary."""


class OpenUpdates(Struct, frozen=True, array_like=True, tag=8):
    """Returns the summary of the pages that have been updated since the ranking."""


class OpenVectors(Struct, frozen=True, array_like=True, tag=7):
    """Opens the vectors of the shard's passages, if they have been written."""


class ReadPages(Struct, frozen=True, array_like=True, tag=9):
    """Returns the pages that answers may show, of those with these URLs in any spelling."""

    urls: list[str]
    text_from: int | None = None  # the first block of text to return, if any


class Hit(Struct, frozen=True, array_like=True):
    page: int  # names its segment too
    url: str
    title: str
    domain: int
    score: float
    sort_key: float  # the relevance, the date as YYYYMMDD, or 0 in PageRank order
    explanation: dict[str, float] | None
    type: FileType
    date: int
    language: str
    present: int  # a bit for each of a forgiving query's words that the page has

    @property
    def day(self) -> str | None:
        """Its date as YYYY-MM-DD."""
        digits = f"{self.date:08}"
        return f"{digits[:-4]}-{digits[-4:-2]}-{digits[-2:]}" if self.date else None


class Excerpt(Struct, frozen=True, array_like=True):
    snippet: str
    matches: list[Span]
    title_matches: list[Span]
    fragment: str  # leads to the snippet's section or page


class QueryResult(Struct, frozen=True, array_like=True, tag=0):
    counts: dict[int, int] = {}  # by domain
    facets: dict[str, dict[str, int]] = {}
    hits: list[Hit] = []
    excerpts: list[Excerpt] = []
    best_coverage: float = 0.0  # of any page that passes the filters, if none has enough
    vectors: list[bytes] = []  # one for each hit; empty for a page with no text


class FetchResult(Struct, frozen=True, array_like=True, tag=1):
    excerpts: list[Excerpt]


class StoredPage(Struct, frozen=True, array_like=True):
    asked: str
    hit: Hit
    snippet: str
    blocks: list[str]  # after the title, and without the menus
    has_more: bool


class StoredPages(Struct, frozen=True, array_like=True, tag=8):
    pages: list[StoredPage]


class Candidate(Struct, frozen=True, array_like=True):
    term: str
    pages: int  # in this shard
    score: float = 0.0  # the same in every shard: a term's idf, or its nearness in spelling
    following: int = 0  # how often a completion stands where it would in the query


class Candidates(Struct, frozen=True, array_like=True, tag=2):
    lists: list[list[Candidate]]  # one for each prefix, word or group


class UpdatesSummary(Struct, frozen=True, array_like=True, tag=7):
    revision: int = 0  # how many updates have been applied
    term_filter: bytes = b""  # empty if no page has been added
    stem_filter: bytes = b""
    languages: list[str] = []
    pages: int = 0  # in the update segments


class IndexSummary(Struct, frozen=True, array_like=True, tag=3):
    term_filter: bytes
    stem_filter: bytes
    languages: list[str]  # of its stems
    pages: int  # in the whole cluster
    has_auxiliary_terms: bool  # an index of format 1 has none
    updates: UpdatesSummary = UpdatesSummary()


class VectorsSummary(Struct, frozen=True, array_like=True, tag=6):
    model: str = ""  # its identity; empty if there are no vectors
    problem: str = ""  # why they do not open


class PageCounts(Struct, frozen=True, array_like=True, tag=5):
    counts: list[tuple[int, int]]  # for each phrase: outside templates, and anywhere


class ShardFailure(Struct, frozen=True, array_like=True, tag=4):
    message: str
    gone: bool = False  # the snapshot, or a hit's segment, has been deleted
    refused: bool = False  # the query is past a limit
    damaged: bool = False  # its files cannot be read


Task: TypeAlias = (
    QueryPhase
    | FetchPhase
    | Complete
    | Correct
    | CountPages
    | DistinctiveTerms
    | OpenIndex
    | OpenUpdates
    | OpenVectors
    | ReadPages
)
ShardResult: TypeAlias = (
    QueryResult
    | FetchResult
    | Candidates
    | IndexSummary
    | UpdatesSummary
    | VectorsSummary
    | PageCounts
    | StoredPages
    | ShardFailure
)


class ShardRequest(Struct, frozen=True, array_like=True):
    snapshot: int
    shards: list[str]
    hidden: tuple[str, ...]
    task: Task


encode = msgspec.msgpack.Encoder().encode
decode_calls = msgspec.msgpack.Decoder(list[ShardRequest]).decode
decode_outcomes = msgspec.msgpack.Decoder(list[list[ShardResult]]).decode
