"""The messages of an import, and the rules that assign each name to a domain and a shard."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from webcore.arrays import Ints
from webcore.records import Page, Visit

MAX_DOMAINS = 10_000  # every worker stores the list with each snapshot
NO_HOST = "(no host)"
OTHER_HOSTS = "(other hosts)"
UNLINKED = 255  # in place of a number of redirects: no followed link leads there

_HOST = re.compile(
    r"[a-z][a-z0-9+.-]*://(?:www\.)?([^/?#]+)"
    r"|(?:www\.)?((?:(?:[\w-]+\.)+[^\W\d][\w-]*|\d+(?:\.\d+){3})(?::\d+)?)(?:[/?#]|$)",
    re.IGNORECASE,
)


def domain_name(name: str) -> str:
    """The host, without `www.`, of an address with or without its scheme; or NO_HOST."""
    found = _HOST.match(name) if "." in name or "/" in name else None
    return (found[1] or found[2]).lower() if found else NO_HOST


def root_of(name: str) -> str:
    """An address, up to the end of its host; nothing for any other name."""
    found = _HOST.match(name)
    return name[: max(found.end(1), found.end(2))] + "/" if found else ""


def shard_of(name: str, shards: int) -> int:
    """Shard by host, so that duplicates, and both ends of most links, are on one shard."""
    if shards == 1:
        return 0
    host = domain_name(name)
    return zlib.crc32((name if host is NO_HOST else host).encode()) % shards


class Numbering(defaultdict[str, int]):
    """Numbers names in order of first sight."""

    def __init__(self) -> None:
        super().__init__(count().__next__)

    def numbers(self, names: Sequence[str]) -> Ints:
        return np.fromiter(map(self.__getitem__, names), np.int32, len(names))


class LinkBatch(NamedTuple):
    """Some nodes, and links as positions among them. Batches may repeat each other."""

    names: list[str]
    sources: Ints
    targets: Ints

    @classmethod
    def of(cls, sources: Sequence[str], targets: Sequence[str], nodes: Sequence[str] = ()) -> Self:
        numbering = Numbering()
        ends = numbering.numbers(sources), numbering.numbers(targets)
        numbering.numbers(nodes)
        return cls(list(numbering), *ends)


class Capture(Struct, frozen=True, array_like=True):
    """What an archive holds of one URL at one time."""

    visit: Visit
    precedence: str  # of a URL's captures, the one that sorts last is used
    page: Page | None = None


class Mentions(NamedTuple):
    """Names that one shard links to and another owns."""

    names: list[str]
    owners: Ints
    hops: Ints  # the fewest redirects between a link and the name, or UNLINKED


class Host(Struct, frozen=True):
    name: str
    root: str
    pages: int


class OutcomeCount(Struct, frozen=True):
    domain: int
    outcome: str
    count: int


class Damage(Struct, frozen=True, order=True):
    """Damaged input that was skipped. It begins at `line` of a text, or at `byte` of the file."""

    file: str
    line: int = 0
    byte: int = 0
    reason: str = ""

    def __str__(self) -> str:
        place = f", line {self.line}" if self.line else f", byte {self.byte}" if self.byte else ""
        return f"{self.file}{place}: {self.reason}"


class Losses:
    """Counts all damage, and keeps the first few in each file."""

    KEPT = 100

    def __init__(self) -> None:
        self.count = 0
        self._by_file: dict[str, list[Damage]] = {}

    def add(self, damage: Damage) -> None:
        self.count += 1
        kept = self._by_file.setdefault(damage.file, [])
        kept.append(damage)
        if len(kept) > 2 * self.KEPT:
            kept[:] = self._thinned(kept)

    def merge(self, other: Self) -> None:
        total = self.count + other.count
        for damage in other.listed():
            self.add(damage)
        self.count = total

    def listed(self) -> list[Damage]:
        return sorted(each for kept in self._by_file.values() for each in self._thinned(kept))

    def _thinned(self, kept: list[Damage]) -> list[Damage]:
        """The last is kept too, since it is the one that says that a file is cut short."""
        kept = sorted(kept)
        return kept if len(kept) <= self.KEPT else [*kept[: self.KEPT - 1], kept[-1]]
