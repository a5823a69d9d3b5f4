"""The two tables that describe a shard of a snapshot, column by column."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from enum import IntFlag
from itertools import chain
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from webcore.arrays import Array, Strings
from webcore.columns import Columns, LargeColumn, write_columns
from webcore.records import MAX_REDIRECTS, Outcome

OUTCOMES = tuple(Outcome)
CODE = {outcome: code for code, outcome in enumerate(OUTCOMES)}
ELSEWHERE = 255  # in place of an outcome: another shard owns the URL, and knows
NONE = -1  # in any column of rows, nodes, shards, domains, depths or offsets
ENDLESS = 255  # the number of hops of a redirect that leads into a loop


class Flag(IntFlag):
    NOINDEX = 1
    KEPT = 2
    IN_SITEMAP = 4
    SEARCHED_DOCUMENT = 16
    NEEDS_SCRIPTS = 32  # it looks empty without JavaScript
    NOT_CONTENT = 64  # ranked, but no search result; `reason` says why
    SOFT_404 = 128  # broken, though the server answered 200


def _empty() -> Array:
    return np.empty(0, np.int64)


class _Table:
    """Once opened, a table reads each column from its file on first use."""

    FILE: ClassVar[str]
    TEXT: ClassVar[tuple[str, ...]] = ()
    COMPRESSED: ClassVar[tuple[str, ...]] = ()
    columns: Columns
    deferred: Iterable[LargeColumn] = ()  # for `save`: the columns that are None here

    def save(self, folder: Path) -> None:
        columns = {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]
        present = ((name, column) for name, column in columns.items() if column is not None)
        write_columns(folder / self.FILE, chain(present, self.deferred), self.COMPRESSED)

    @classmethod
    def open(cls, folder: Path) -> Self:
        table = cls.__new__(cls)
        table.columns = Columns(folder / cls.FILE)
        return table

    def __getattr__(self, name: str) -> Array | Strings:
        columns = vars(self).get("columns")
        if columns is None or name not in columns:
            raise AttributeError(name)
        column: Array | Strings = columns.strings(name) if name in self.TEXT else columns[name]
        setattr(self, name, column)
        return column


@dataclass(eq=False, repr=False)
class UrlTable(_Table):
    """Every URL that a shard saw, one row each, sorted. Pages and documents are its nodes.

    Since format 2 its file also has each row's packed `References`: the bytes of the column
    `references` between two of `reference_starts`.
    """

    FILE = "urls"
    TEXT = ("url", "reason", "title", "anchors", "journal")
    COMPRESSED = (
        *("reason", "link_starts", "link_targets", "link_anchors", "anchors"),
        *("unfollowed_starts", "unfollowed_targets", "has_plain_links", "reference_starts"),
    )

    url: Strings
    owner: Array  # int32: the shard's position; NONE outside every scope
    domain: Array  # int32
    outcome: Array  # uint8: a position in OUTCOMES, or ELSEWHERE
    reason: Strings
    status: Array  # uint16: of the HTTP answer, or 0
    depth: Array  # int32; of a node, the least among its twins
    target: Array  # int32: the row that a redirect leads to, or that names a twin
    digest: Array  # uint64: of a page's body, or 0
    flags: Array  # uint8
    title: Strings
    record: Array  # int64: the position of the page's record in the journal
    link_starts: Array  # int64: row r's links are link_starts[r]:link_starts[r + 1]
    link_targets: Array  # int32 rows, as written: before redirects, repeats and self-links go
    link_anchors: Array  # int32 positions in `anchors`
    anchors: Strings
    journal: Strings  # the names of the journal's files, which lie beside the crawl's table
    # The next four are for the next crawl, and empty in an import.
    unfollowed_starts: Array = field(default_factory=_empty)  # like `link_starts`
    unfollowed_targets: Array = field(default_factory=_empty)
    # uint8: 1 if the row's links and unfollowed targets can stand in for those of its record
    has_plain_links: Array = field(default_factory=_empty)
    link_rules: Array = field(default_factory=_empty)  # int64: the settings that chose those
    # int64, one element: the crawl that last fetched the domain, which a replay inherits
    fetched_by: Array = field(default_factory=lambda: np.zeros(1, np.int64))

    @property
    def last_live_crawl(self) -> int:
        """0 for an import, and in format 1."""
        return int(self.fetched_by[0]) if hasattr(self, "fetched_by") else 0


@dataclass(eq=False, repr=False)
class GraphTable(_Table):
    """A shard's nodes, in URL order. A node's number is `base` plus its position here."""

    FILE = "graph"
    COMPRESSED = ("link_starts", "link_targets", "url_node", "url_hops")

    base: Array  # int64, one element
    row: Array  # int32: the node's row in the URL table
    score: Array  # float64, as published
    in_degree: Array  # int32
    order: Array  # int32: positions, best first
    searchable: Array  # int32: the positions of the index's pages, best first
    link_starts: Array  # int64
    link_targets: Array  # int32 node numbers, distinct and ascending for each source
    url_node: Array  # int32, per row of the URL table: the node that the URL leads to
    url_hops: Array  # uint8, likewise: after how many redirects, or ENDLESS


def redirect_problem(hops: int) -> str:
    """Why a redirect with this many hops ahead of it leads nowhere, if it is for their number."""
    if hops == ENDLESS:
        return "leads into a redirect loop"
    return f"more than {MAX_REDIRECTS} redirects in a row" if hops > MAX_REDIRECTS else ""
