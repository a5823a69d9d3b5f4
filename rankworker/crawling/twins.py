"""URLs that are one page, or one document."""

from collections import defaultdict

import numpy as np

from webcore.records import Outcome
from webcore.tables import CODE, NONE, Flag, UrlTable
from webcore.urls import document_key, naming_order, twin_key


def merge_twins(table: UrlTable) -> None:
    """In each group of twins, leave one row a node, and point the others at it."""
    groups: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for row in np.flatnonzero(table.outcome == CODE[Outcome.DOCUMENT]).tolist():
        groups[document_key(table.url[row]), NONE].append(row)
    pages = np.flatnonzero(table.outcome == CODE[Outcome.PAGE])
    _, kind, counts = np.unique(table.digest[pages], return_inverse=True, return_counts=True)
    for row in pages[counts[kind] > 1].tolist():
        groups[twin_key(table.url[row]), int(table.digest[row])].append(row)

    for rows in groups.values():
        if len(rows) > 1:
            name, *others = sorted(rows, key=lambda row: naming_order(table.url[row]))
            table.outcome[others] = CODE[Outcome.TWIN]
            table.target[others] = name
            table.depth[name] = table.depth[rows].min()
            table.flags[name] |= (table.flags[others] & Flag.IN_SITEMAP.value).max()
