"""A finished frontier becomes the crawl's URL table."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from crawler.frontier import Frontier
from rankworker.crawling.journal import Journal
from rankworker.crawling.twins import merge_twins
from webcore.arrays import Strings, starts_of
from webcore.messages.crawl import UNREACHED, Count, CrawlSummary
from webcore.plan import Router
from webcore.records import Outcome
from webcore.tables import CODE, ELSEWHERE, NONE, OUTCOMES, Flag, UrlTable


def seal(
    frontier: Frontier, router: Router, titles: Mapping[int, str], journal: Journal
) -> CrawlSummary:
    """Make the journal durable, and then write the table that points into it."""
    table = _tabulate(frontier, router, titles, journal)
    merge_twins(table)
    journal.sync()
    table.save(journal.path.parent)
    return _summarise(table)


def _tabulate(
    frontier: Frontier, router: Router, titles: Mapping[int, str], journal: Journal
) -> UrlTable:
    numbers = sorted(range(len(frontier.urls)), key=frontier.urls.__getitem__)
    row_of = np.argsort(numbers).astype(np.int32)
    verdicts = [frontier.outcome(number) for number in numbers]
    owners = np.array(frontier.owners, np.int32)[numbers]
    depths = np.array(frontier.depths, np.int32)[numbers]
    links = [frontier.links.get(number, (b"", b"")) for number in numbers]
    anchors = np.frombuffer(b"".join(each[1] for each in links), np.int32)
    table = UrlTable(
        url=Strings.of(frontier.urls[number] for number in numbers),
        owner=owners,
        domain=np.array([*router.domain_of, NONE], np.int32)[owners],
        outcome=np.array([CODE[each[0]] if each else ELSEWHERE for each in verdicts], np.uint8),
        reason=Strings.of(each[1] if each else "" for each in verdicts),
        status=np.zeros(len(numbers), np.uint16),
        depth=np.where(depths == UNREACHED, np.int32(NONE), depths),
        target=np.full(len(numbers), NONE, np.int32),
        digest=np.zeros(len(numbers), np.uint64),
        flags=np.zeros(len(numbers), np.uint8),
        title=Strings.of(titles.get(number, "") for number in numbers),
        record=np.full(len(numbers), NONE, np.int64),
        link_starts=starts_of([len(targets) for targets, _ in links]),
        link_targets=row_of[np.frombuffer(b"".join(each[0] for each in links), np.int32)],
        link_anchors=frontier.anchors.first_numbers()[anchors],
        anchors=frontier.anchors.texts(),
        journal=Strings.of([journal.path.name]),
    )
    for number, visit in frontier.visits.items():
        row = row_of[number]
        table.status[row] = visit.status
        table.digest[row] = int.from_bytes(visit.digest[:8])
        table.flags[row] = visit.noindex * Flag.NOINDEX.value + visit.kept * Flag.KEPT.value
        table.record[row] = journal.offsets[visit.url]
        if visit.outcome is Outcome.REDIRECT:
            table.target[row] = row_of[frontier.numbers[visit.target]]
    table.flags[row_of[list(frontier.in_sitemap)]] |= Flag.IN_SITEMAP.value
    return table


def _summarise(table: UrlTable) -> CrawlSummary:
    own = table.outcome[(table.outcome != ELSEWHERE) & (table.owner != NONE)]
    trapped = np.flatnonzero(table.outcome == CODE[Outcome.TRAP]).tolist()
    patterns = Counter(table.reason[row] for row in trapped)
    page_flags = table.flags[table.outcome == CODE[Outcome.PAGE]]
    return CrawlSummary(
        outcomes=[Count(OUTCOMES[c], n) for c, n in enumerate(np.bincount(own).tolist()) if n],
        traps=[Count(*each) for each in patterns.items()],
        kept=int(np.count_nonzero(page_flags & Flag.KEPT.value)),
        problems=[],
    )
