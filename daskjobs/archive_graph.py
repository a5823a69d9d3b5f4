"""From captures to the graph of pages and documents, by the rules of an import.

URLs are grouped by their twin key. Each link travels to the group of its target, and on from there
for as long as it meets redirects.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from daskjobs.shares import Share, Shares, contents
from daskjobs.tasks import fold, hashes, packed, regroup_packed, task, unpacked
from importers.archives.verdicts import verdict
from webcore.messages.importing import Capture, LinkBatch, Losses, domain_name
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.urls import document_key, naming_order, twin_key

Sources = dict[str, list[str]]  # the pages that link to a URL


class _Group(NamedTuple):
    visits: dict[str, Visit]  # the captures that count
    names: dict[str, str]  # for each page, the twin that names it


def link_shares(captures: Shares) -> Shares:
    session, count = captures.session, captures.groups
    readings = captures.tasks(_outlines)
    settled = [task(_settle, rows) for rows in regroup_packed(contents(readings), count)]
    groups, travelling, [hosts] = captures.keep(
        readings,
        {
            "merging twins": [each[0] for each in settled],
            "listing links": [each[1] for each in settled],
            "listing hosts": [fold(_union, [task(_hosts, each[0]) for each in settled])],
        },
    )
    landings, earlier = [], {0}
    for hops in range(MAX_REDIRECTS + 1):
        arrivals = zip(groups, regroup_packed(travelling, count), strict=True)
        steps = [task(_land, group, rows, hosts) for group, rows in arrivals]
        landed, travelling, marks = session.keep(
            {
                f"following redirect {hops}" if hops else "resolving links": [s[0] for s in steps],
                "passing links on": [step[1] for step in steps],
                "looking for loops": [step[2] for step in steps],
            }
        )
        landings.append(landed)
        # No redirect was met; or the very same ones as before, which are then all in loops.
        if (mark := sum(session.fetch(marks))) in earlier:
            break
        earlier.add(mark)
    shares = [Share(_links, needs) for needs in zip(groups, *landings, strict=True)]
    return Shares(session, shares, captures.losses)


def _outlines(captures: Iterable[Capture]) -> pd.DataFrame:
    return packed(
        (twin_key(c.visit.url), (c.precedence, c.visit, c.page.links.urls if c.page else []))
        for c in captures
    )


def _settle(rows: pd.DataFrame) -> tuple[_Group, pd.DataFrame]:
    kept = {row[1].url: row for row in sorted(unpacked(rows), key=lambda row: row[0])}
    visits = {url: visit for url, (_, visit, _) in kept.items()}
    pages = sorted((url for url in kept if visits[url].outcome is Outcome.PAGE), key=naming_order)
    firsts: dict[tuple[str, bytes], str] = {}
    names = {url: firsts.setdefault((twin_key(url), visits[url].digest), url) for url in pages}
    sources: Sources = defaultdict(list)
    for url, name in names.items():
        for target in set(kept[url][2]):
            sources[target].append(name)
    return _Group(visits, names), _on_their_way(sources)


def _on_their_way(sources: Sources) -> pd.DataFrame:
    return packed((twin_key(url), (url, pages)) for url, pages in sources.items())


def _hosts(group: _Group) -> set[str]:
    return set(map(domain_name, group.names))


def _union(parts: Sequence[set[str]]) -> set[str]:
    return set().union(*parts)


def _land(group: _Group, rows: pd.DataFrame, hosts: set[str]) -> tuple[Sources, pd.DataFrame, int]:
    """The links that have reached a node; those that go on; and a sum over the redirects met."""
    landed: Sources = defaultdict(list)
    onward: Sources = defaultdict(list)
    redirects = set()
    for url, pages in unpacked(rows):
        visit = group.visits.get(url)
        outcome, _ = verdict(url, visit, domain_name(url) in hosts, linked=True)
        if visit and outcome is Outcome.REDIRECT:
            onward[visit.target] += pages
            redirects.add(url)
        elif outcome in (Outcome.PAGE, Outcome.DOCUMENT):
            landed[url] += pages
    return dict(landed), _on_their_way(onward), sum(hashes(list(redirects)).tolist())


def _links(group: _Group, *landings: Sources, losses: Losses) -> Iterator[LinkBatch]:
    names, firsts = dict(group.names), dict[str, str]()
    documents = {url for landed in landings for url in landed} - names.keys()
    for url in sorted(documents, key=naming_order):
        names[url] = firsts.setdefault(document_key(url), url)
    yield LinkBatch.of([], [], list(names.values()))
    for landed in landings:
        sources = [page for pages in landed.values() for page in pages]
        yield LinkBatch.of(sources, [names[url] for url, pages in landed.items() for _ in pages])
