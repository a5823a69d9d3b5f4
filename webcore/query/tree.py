"""The parsed query: a boolean tree over phrases of index terms."""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import TypeAlias
from urllib.parse import unquote

from msgspec import Struct


class Lookup(IntEnum):
    """Which terms of the index a term of a phrase stands for."""

    TERM = 0
    WITH_AUXILIARY = 1  # and its auxiliary term
    FORMS = 2  # and all that have its stem


class Phrase(Struct, frozen=True, array_like=True, tag=0):
    """Terms at fixed distances within one block of text. Most phrases are one term."""

    terms: tuple[str, ...]
    offsets: tuple[int, ...] = (0,)  # in words; the first is 0
    prefix: bool = False  # the last term stands for all that begin with it
    highlights: tuple[str, ...] = ()  # the words and compounds to highlight
    lookup: Lookup = Lookup.TERM


class AllOf(Struct, frozen=True, array_like=True, tag=1):
    """With no parts, every page."""

    parts: tuple["Clause", ...]


class AnyOf(Struct, frozen=True, array_like=True, tag=2):
    parts: tuple["Clause", ...]


Clause: TypeAlias = Phrase | AllOf | AnyOf


class Sites(Struct, frozen=True, array_like=True):
    """The pages of these domains, and those whose `address_key` has one of these beginnings."""

    domains: tuple[int, ...] = ()
    addresses: tuple[str, ...] = ()


class Role(IntEnum):
    """Only `OPTIONAL` is false."""

    OPTIONAL = 0  # only adds to the relevance, as a function word does
    WANTED = 1  # makes a page match, and may be given up
    STRICT = 2  # every match has it


class Word(Struct, frozen=True, array_like=True):
    """A word of a forgiving query. A page has it if it has any of the variants."""

    variants: tuple[Phrase, ...]
    boosts: tuple[float, ...]  # what an occurrence of each variant counts for
    role: Role
    weight: float  # its idf in the whole cluster, scaled
    in_template: bool = False  # no page's own text has it, so templates count


class Meaning(Struct, frozen=True, array_like=True):
    """A query's embedding. A page's similarity is its cosine, rescaled from `baseline` to 1."""

    vector: bytes  # int8
    baseline: float  # the model's cosine of unrelated texts
    weight: float  # what a similarity of 1 adds to the relevance
    threshold: float  # the similarity from which a page matches without any of the words
    refined: bytes = b""  # `vector` after relevance feedback; it orders the matches, if given


class Filters(Struct, frozen=True, array_like=True):
    """Limits on the hits. Each facet is counted before its own filter, and after the others."""

    domains: tuple[int, ...] = ()
    types: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    after: int = 0  # the first date that passes, as YYYYMMDD
    before: int = 0  # and the last


class Query(Struct, frozen=True, array_like=True):
    """An exact query has `required`; a forgiving one has `words`, `meaning` or both."""

    required: Clause
    excluded: tuple[Clause, ...] = ()
    within: Sites | None = None
    outside: Sites | None = None
    # The next four order the matches and choose snippets; they never decide what matches.
    phrase: Phrase | None = None  # all the words, in the order typed
    labels: tuple[int, ...] = ()  # their `label_keys`
    compound_parts: tuple[str, ...] = ()
    adjacent_words: tuple[Word, ...] = ()  # each two of a forgiving query, as a phrase
    # These decide what a forgiving query matches.
    words: tuple[Word, ...] = ()
    min_coverage: float = 0.0  # of the words, that a match needs; see `coverage`
    meaning: Meaning | None = None

    @property
    def is_forgiving(self) -> bool:
        return bool(self.words or self.meaning)


MAX_WORDS = 32  # of a forgiving query, so that a page's set of them is one integer


def idf(having: int, pages: int) -> float:
    """BM25's inverse document frequency. Pages added since the ranking are not in `pages`."""
    return math.log(1 + (max(pages - having, 0) + 0.5) / (having + 0.5))


def coverage(words: tuple[Word, ...], present: int = -1) -> float:
    """How much of the query a page has, given a bit for each word: by default, all of it.

    The whole part counts the words that are not optional. The fraction grows with their weight.
    """
    weights = [each.weight for n, each in enumerate(words) if each.role and present >> n & 1]
    return len(weights) + sum(weights) / (sum(weights) + 1)


def phrases_of(node: Clause) -> Iterator[Phrase]:
    if isinstance(node, Phrase):
        yield node
    else:
        for part in node.parts:
            yield from phrases_of(part)


def address_key(address: str) -> str:
    """A URL, host or host/folder, spelt so that it is the beginning of the keys of all it holds.

    `example.edu` gives `edu.example.`, and `cs.example.edu/a` gives `edu.example.cs./a/`.
    """
    address = address.lower().partition("#")[0].partition("?")[0]
    authority, slash, path = address.split("://", 1)[-1].partition("/")
    host, colon, port = authority.removeprefix("*.").removeprefix("www.").partition(":")
    key = ".".join(reversed(host.split("."))) + "." + colon + port
    if path := unquote(path).lower().strip("/"):
        return f"{key}/{path}/"
    return key + "/" if colon or slash else key
