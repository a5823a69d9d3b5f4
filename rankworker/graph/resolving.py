"""Resolves the URLs in links to node numbers."""

from collections.abc import Sequence

import numpy as np

from webcore.arrays import Ints
from webcore.chains import add_hops, follow
from webcore.messages.ranking import Boundary, Destinations
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.tables import CODE, ELSEWHERE, NONE, UrlTable


class LinkResolver:
    """Follows redirects and twins as far as this shard's table goes."""

    def __init__(self, table: UrlTable) -> None:
        self._table = table
        outcome = table.outcome
        self.node_rows = np.flatnonzero(
            (outcome == CODE[Outcome.PAGE]) | (outcome == CODE[Outcome.DOCUMENT])
        ).astype(np.int32)
        self._foreign_rows = np.flatnonzero(outcome == ELSEWHERE)
        end, hops = follow(table.target, (outcome == CODE[Outcome.REDIRECT]).astype(np.int8))
        # Each column has one more row, which stands for any URL that this shard never saw.
        self._local = Destinations(
            node=_with_unknown(_positions(self.node_rows, len(outcome))[end], NONE),
            domain=_with_unknown(table.domain[end], NONE),
            hops=_with_unknown(hops, 0),
            onward=_with_unknown(_positions(self._foreign_rows, len(outcome))[end], NONE),
        )

    def boundary(self) -> Boundary:
        urls = self._table.url.take(self._foreign_rows)
        return Boundary(len(self.node_rows), urls, self._table.owner[self._foreign_rows])

    def resolve(self, urls: Sequence[str]) -> Destinations:
        rows, local = _rows_of(urls, self._table.url if urls else ()), self._local
        return Destinations(
            local.node[rows], local.domain[rows], local.hops[rows], local.onward[rows]
        )

    def complete(self, base: int, boundary: Destinations) -> Destinations:
        """The final destination of every row, given those of the boundary's URLs."""
        local = self._local
        node = np.where(local.node == NONE, NONE, local.node + base)[:-1]
        domain, hops, onward = local.domain[:-1].copy(), local.hops[:-1].copy(), local.onward[:-1]
        leaving = np.flatnonzero(onward != NONE)
        node[leaving] = boundary.node[onward[leaving]]
        domain[leaving] = boundary.domain[onward[leaving]]
        hops[leaving] = add_hops(hops[leaving], boundary.hops[onward[leaving]])
        node[hops > MAX_REDIRECTS] = NONE
        return Destinations(node, domain, hops, onward)


def _rows_of(urls: Sequence[str], column: Sequence[str]) -> Ints:
    """Each URL's row, or -1. Python salts its 64-bit hashes, so no site can make two collide."""
    wanted, hashes = (np.fromiter(map(hash, each), np.int64, len(each)) for each in (urls, column))
    if not len(hashes):
        return np.full(len(wanted), -1)
    order = hashes.argsort()
    rows = order[hashes[order[:-1]].searchsorted(wanted)]
    return np.where(hashes[rows] == wanted, rows, -1)


def _positions(rows: Ints, size: int) -> Ints:
    positions = np.full(size, NONE, np.int32)
    positions[rows] = np.arange(len(rows))
    return positions


def _with_unknown(column: Ints, value: int) -> Ints:
    return np.append(column, value).astype(np.int32)
