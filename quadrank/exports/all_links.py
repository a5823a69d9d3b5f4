"""Every link as its page has it, with what became of its target."""

import numpy as np

from coordinator.reading import SnapshotReader
from quadrank.exports.table import Parts, Table
from quadrank.jobs.loading import load_seen_urls
from webcore.records import Outcome
from webcore.tables import NONE, OUTCOMES, redirect_problem

_COLUMNS = ("source", "target", "anchor", "rel", "outcome", "reason", "leads_to")


def all_links_table(reader: SnapshotReader) -> Table:
    return Table(dict.fromkeys(_COLUMNS, str), _all_links(reader))


async def _all_links(reader: SnapshotReader) -> Parts:
    seen = await load_seen_urls(reader)
    (end, hops), urls = seen.chains, list(seen.url)
    node_rows = np.flatnonzero(seen.having(Outcome.PAGE, Outcome.DOCUMENT) & (seen.node != NONE))
    names = dict(zip(seen.node[node_rows].tolist(), seen.url.texts(node_rows), strict=True))
    outcomes, reasons, ends = [], [], []
    for row, (last, count) in enumerate(zip(end.tolist(), hops.tolist(), strict=True)):
        problem = redirect_problem(count)
        outcomes.append((Outcome.BROKEN if problem else OUTCOMES[seen.outcome[last]]).value)
        reasons.append(problem or seen.reason[last])
        ends.append("" if problem or last == row else urls[last])
    for rel, (sources, targets, texts) in (("", seen.links), ("nofollow", seen.unfollowed)):
        rows = targets.tolist()
        yield (
            map(names.__getitem__, sources.tolist()),
            map(urls.__getitem__, rows),
            map(seen.texts.__getitem__, texts.tolist()),
            [rel] * len(rows),
            *(map(column.__getitem__, rows) for column in (outcomes, reasons, ends)),
        )
