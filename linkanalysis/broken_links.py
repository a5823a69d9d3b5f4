"""Links that lead nowhere, and what they cost."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct

from linkanalysis.graph import Graph, distinct_pairs
from linkanalysis.inventory import Inventory
from linkanalysis.sites import domains_of
from linkanalysis.templates import is_template
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.tables import NONE, OUTCOMES, redirect_problem


class BrokenLink(Struct, frozen=True):
    url: str
    reason: str
    lasting: bool  # False for a failure that may pass, such as a timeout or a 503
    wasted: float  # the score that it would receive if the links of its pages all worked
    template: bool  # on most pages of the domain, so one edit mends them all
    pages: list[str]  # the best first


def broken_links(
    graph: Graph, seen: Inventory, damping: float, checked: Mapping[str, Visit]
) -> Iterator[tuple[int, BrokenLink]]:
    """Each broken URL once for each domain that links to it, with that domain's number.

    `checked` says what came of asking for documents, by the URL of their node.
    """
    assert graph.scores is not None
    scores, sites, (end, hops) = graph.scores, domains_of(graph), seen.chains
    lost = {}
    for row in np.flatnonzero(seen.having(Outcome.DOCUMENT)).tolist():
        visit = checked.get(seen.url[row])
        if visit and visit.outcome in (Outcome.BROKEN, Outcome.FAILED):
            lost[row] = visit
    dead = seen.having(Outcome.BROKEN, Outcome.FAILED)
    dead[list(lost)] = True
    chosen = (dead[end] | (hops > MAX_REDIRECTS))[seen.link_targets]
    rows, holders, _ = distinct_pairs(
        seen.link_targets[chosen], seen.link_sources[chosen], len(graph)
    )
    uncounted = np.bincount(holders[seen.node[rows] == NONE], minlength=len(graph))
    links = graph.out_degrees + uncounted
    linking_pages = sites.totals(links > 0)

    keys = rows.astype(np.int64) * len(sites.names) + sites.of_node[holders]
    order = np.argsort(keys, kind="stable")
    distinct, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    for key, start, count in zip(distinct.tolist(), starts, counts, strict=True):
        row, domain = divmod(key, len(sites.names))
        pages, last = holders[order[start : start + count]], int(end[row])
        reason, outcome = seen.reason[last], OUTCOMES[seen.outcome[last]]
        if last in lost:
            reason, outcome = lost[last].reason, lost[last].outcome
        if hops[row] > MAX_REDIRECTS:
            reason, outcome = redirect_problem(int(hops[row])), Outcome.BROKEN
        elif hops[row]:
            reason = f"redirects to {seen.url[last]}: {reason}"
        ranked = sorted((-scores[page], graph.names[page]) for page in pages.tolist())
        link = BrokenLink(
            url=seen.url[row],
            reason=reason,
            lasting=outcome is Outcome.BROKEN,
            wasted=damping * float((scores[pages] / links[pages]).sum()),
            template=bool(is_template(count, linking_pages[domain])),
            pages=[name for _, name in ranked],
        )
        yield domain, link
