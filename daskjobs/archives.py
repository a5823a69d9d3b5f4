"""Archives on Dask: reads their captures in splits, and builds their link graph.

The rules are those of an import on the workers, `outcome_of` and `representatives`. URLs are
partitioned by `twin_key`, and each link is shuffled to its target's partition, once per redirect.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from crawler.extraction.pool import BlockingPool
from daskjobs.session import DaskSession
from daskjobs.splits import SPLIT_BYTES, Split, Splits, check_visible, contents
from daskjobs.tasks import hashes, packed, shuffle_packed, task, tree_reduce, unpacked
from importers.archives.outcomes import outcome_of
from importers.archives.reading import (
    FileRange,
    Original,
    Revisit,
    RevisitMatch,
    match_revisits,
    read_entries,
    read_revisits,
    records_of,
)
from importers.inputs import Input
from webcore.messages.importing import Capture, LinkBatch, Losses, domain_name
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.urls import representatives, twin_key

Sources = dict[str, list[str]]  # the pages that link to a URL


def capture_splits(session: DaskSession, files: Sequence[Input], size: int = SPLIT_BYTES) -> Splits:
    wholes = [FileRange(number, file) for number, file in enumerate(files)]
    plans = session.compute("dividing files", [task(_plan, whole=w, size=size) for w in wholes])
    parts = [part for each, _ in plans for part in each]
    splits = [Split(partial(_captures, part)) for part in parts]
    if any(has_revisits for _, has_revisits in plans):
        indexes = [task(_revisit_index, part=part) for part in parts]
        groups = shuffle_packed(indexes, len(parts))
        inputs, matches = session.keep(
            {
                "listing files": [task(_same, value=files)],
                "matching revisits": [task(_matches, group) for group in groups],
            }
        )
        splits += [Split(read_revisits, (*inputs, each)) for each in matches]
    return Splits(session, splits)


def _plan(whole: FileRange, size: int) -> tuple[list[FileRange], bool]:
    """Split a file at intact records, so that damage is reported as in a single pass."""
    check_visible(whole.file)
    cuts, has_revisits, previous = [0], False, ""
    for record in records_of(whole, lambda offset, reason: None):
        has_revisits |= record.field("type") == "revisit"
        url, (offset, within) = record.field("target-uri"), record.position
        if not within and offset - cuts[-1] >= size and url != previous:  # requests stay paired
            cuts.append(offset)
        previous = url
    bounds = pairwise([*cuts, None])
    return [whole._replace(start=start or 0, stop=stop) for start, stop in bounds], has_revisits


def _captures(part: FileRange, losses: Losses) -> Iterator[Capture]:
    check_visible(part.file)
    with BlockingPool() as pool:
        yield from (each.capture(pool) for each in read_entries(part, losses) if not each.revisit())


def _revisit_index(part: FileRange) -> pd.DataFrame:
    rows: list[Original | Revisit] = []
    for entry in read_entries(part, Losses()):
        rows += [revisit] if (revisit := entry.revisit()) else entry.originals()
    return packed((row.key, row) for row in rows)


def _matches(index: pd.DataFrame) -> list[RevisitMatch]:
    rows = list(unpacked(index))
    originals = [row for row in rows if isinstance(row, Original)]
    return list(match_revisits(originals, [row for row in rows if isinstance(row, Revisit)]))


def _same(value: object) -> object:
    """As a task's result, a long list is sent once, and not with every task that needs it."""
    return value


class _Partition(NamedTuple):
    visits: dict[str, Visit]  # the best capture of each URL
    names: dict[str, str]  # each page's representative


def link_splits(captures: Splits) -> Splits:
    session, count = captures.session, captures.groups
    outlines = captures.tasks(_outlines)
    deduplicated = [task(_deduplicate, rows) for rows in shuffle_packed(contents(outlines), count)]
    groups, pending, [hosts] = captures.keep(
        outlines,
        {
            "merging twins": [each[0] for each in deduplicated],
            "listing links": [each[1] for each in deduplicated],
            "listing hosts": [tree_reduce(_union, [each[2] for each in deduplicated])],
        },
    )
    resolved_by_hop, earlier = [], {0}
    for hops in range(MAX_REDIRECTS + 1):
        arrivals = zip(groups, shuffle_packed(pending, count), strict=True)
        steps = [task(_resolve_hop, partition, rows, hosts) for partition, rows in arrivals]
        resolved, pending, checksums = session.keep(
            {
                f"following redirect {hops}" if hops else "resolving links": [s[0] for s in steps],
                "passing links on": [step[1] for step in steps],
                "looking for loops": [step[2] for step in steps],
            }
        )
        resolved_by_hop.append(resolved)
        # Stop if no redirect was met, or the same ones as before: those are loops.
        if (checksum := sum(session.fetch(checksums))) in earlier:
            break
        earlier.add(checksum)
    splits = [Split(_links, needs) for needs in zip(groups, *resolved_by_hop, strict=True)]
    return Splits(session, splits, captures.losses)


def _outlines(captures: Iterable[Capture]) -> pd.DataFrame:
    return packed(
        (twin_key(c.visit.url), (c.precedence, c.visit, c.page.links.urls if c.page else []))
        for c in captures
    )


def _deduplicate(rows: pd.DataFrame) -> tuple[_Partition, pd.DataFrame, set[str]]:
    kept = {row[1].url: row for row in sorted(unpacked(rows), key=lambda row: row[0])}
    visits = {url: visit for url, (_, visit, _) in kept.items()}
    pages = (visit for visit in visits.values() if visit.outcome is Outcome.PAGE)
    names = representatives({page.url: page.digest for page in pages})
    sources: Sources = defaultdict(list)
    for url, name in names.items():
        for target in set(kept[url][2]):
            sources[target].append(name)
    return _Partition(visits, names), _keyed_by_target(sources), set(map(domain_name, names))


def _keyed_by_target(sources: Sources) -> pd.DataFrame:
    return packed((twin_key(url), (url, pages)) for url, pages in sources.items())


def _union(parts: Sequence[set[str]]) -> set[str]:
    return set().union(*parts)


def _resolve_hop(
    partition: _Partition, rows: pd.DataFrame, hosts: set[str]
) -> tuple[Sources, pd.DataFrame, int]:
    """The links that reached a node, those that were redirected, and a hash of the redirects."""
    resolved: Sources = defaultdict(list)
    redirected: Sources = defaultdict(list)
    redirects = set()
    for url, pages in unpacked(rows):
        visit = partition.visits.get(url)
        outcome, _ = outcome_of(url, visit, domain_name(url) in hosts, linked=True)
        if visit and outcome is Outcome.REDIRECT:
            redirected[visit.target] += pages
            redirects.add(url)
        elif outcome in (Outcome.PAGE, Outcome.DOCUMENT):
            resolved[url] += pages
    return dict(resolved), _keyed_by_target(redirected), sum(hashes(list(redirects)).tolist())


def _links(partition: _Partition, *resolved_by_hop: Sources, losses: Losses) -> Iterator[LinkBatch]:
    documents = {url for resolved in resolved_by_hop for url in resolved} - partition.names.keys()
    names = partition.names | representatives(dict.fromkeys(documents))
    yield LinkBatch.of([], [], list(names.values()))
    for resolved in resolved_by_hop:
        sources = [page for pages in resolved.values() for page in pages]
        yield LinkBatch.of(sources, [names[url] for url, pages in resolved.items() for _ in pages])
