"""The parsed query: a boolean tree over phrases of index terms."""

from collections.abc import Iterator
from typing import TypeAlias
from urllib.parse import unquote

from msgspec import Struct


class Phrase(Struct, frozen=True, array_like=True, tag=0):
    """Terms at fixed distances within one block of text. Most phrases are one term."""

    terms: tuple[str, ...]
    offsets: tuple[int, ...] = (0,)  # in words; the first is 0
    prefix: bool = False  # the last term stands for all that begin with it
    highlights: tuple[str, ...] = ()  # the words and compounds to highlight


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


class Query(Struct, frozen=True, array_like=True):
    required: Clause
    excluded: tuple[Clause, ...] = ()
    within: Sites | None = None
    outside: Sites | None = None
    # The rest order the matches and choose snippets; they never decide what matches.
    phrase: Phrase | None = None  # all the words, in the order typed
    labels: tuple[int, ...] = ()  # their `label_keys`
    compound_parts: tuple[str, ...] = ()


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
