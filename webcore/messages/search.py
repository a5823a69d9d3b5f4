"""What the searcher asks of shards and what they reply. These travel as MessagePack."""

from typing import TypeAlias

import msgspec
from msgspec import Struct

from webcore.query.tree import Query
from webcore.settings import Order

Span: TypeAlias = tuple[int, int]


class QueryPhase(Struct, frozen=True, array_like=True, tag=0):
    """Counts the matches, and returns those ranked from `start` to before `stop`."""

    query: Query
    order: Order
    start: int
    stop: int
    domains: tuple[int, ...] = ()  # limits the hits, but not the counts
    explain: bool = False
    fetch_up_to: int = 0  # with no more hits than this, make their excerpts too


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


class Correct(Struct, frozen=True, array_like=True, tag=3):
    """Returns the terms that are spelt most like each of these words."""

    words: list[str]


class DistinctiveTerms(Struct, frozen=True, array_like=True, tag=4):
    """Returns the terms that set each group of URLs apart."""

    groups: list[list[str]]


class OpenIndex(Struct, frozen=True, array_like=True, tag=5):
    """Opens the shard's index, and returns its term filter."""


class Hit(Struct, frozen=True, array_like=True):
    page: int
    url: str
    title: str
    domain: int
    score: float
    relevance: float  # 0 in PageRank order
    explanation: dict[str, float] | None


class Excerpt(Struct, frozen=True, array_like=True):
    snippet: str
    matches: list[Span]
    title_matches: list[Span]


class QueryResult(Struct, frozen=True, array_like=True, tag=0):
    counts: dict[int, int]  # by domain
    hits: list[Hit]
    excerpts: list[Excerpt]


class FetchResult(Struct, frozen=True, array_like=True, tag=1):
    excerpts: list[Excerpt]


class Candidate(Struct, frozen=True, array_like=True):
    term: str
    pages: int  # in this shard
    score: float = 0.0  # the same in every shard: a term's idf, or its nearness in spelling
    following: int = 0  # how often a completion stands where it would in the query


class Candidates(Struct, frozen=True, array_like=True, tag=2):
    lists: list[list[Candidate]]  # one for each prefix, word or group


class TermFilter(Struct, frozen=True, array_like=True, tag=3):
    bits: bytes


class ShardFailure(Struct, frozen=True, array_like=True, tag=4):
    message: str
    gone: bool = False  # the snapshot has been deleted
    refused: bool = False  # the query is past a limit


Task: TypeAlias = QueryPhase | FetchPhase | Complete | Correct | DistinctiveTerms | OpenIndex
ShardResult: TypeAlias = QueryResult | FetchResult | Candidates | TermFilter | ShardFailure


class ShardRequest(Struct, frozen=True, array_like=True):
    snapshot: int
    shards: list[str]
    hidden: tuple[str, ...]
    task: Task


encode = msgspec.msgpack.Encoder().encode
decode_calls = msgspec.msgpack.Decoder(list[ShardRequest]).decode
decode_outcomes = msgspec.msgpack.Decoder(list[list[ShardResult]]).decode
