"""Builds a shard's URL table: from a finished frontier, or from an import."""

from collections import Counter
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import numpy as np

from crawler.classification.profiles import Verdict
from crawler.frontier import Frontier
from rankworker.crawling.classifying import without_blocks
from rankworker.crawling.compaction import save_crawl
from rankworker.crawling.journal import Journal
from webcore.arrays import Strings, starts_of
from webcore.messages.crawl import (
    ELSEWHERE_TOO,
    NOT_CONTENT,
    SOFT_404S,
    UNREACHED,
    Count,
    CrawlSummary,
)
from webcore.plaintext import counted
from webcore.plan import Router
from webcore.records import Outcome, Visit
from webcore.tables import CODE, ELSEWHERE, NONE, OUTCOMES, Flag, UrlTable
from webcore.urls import representatives

_NAMED = 2  # URLs of each kind that a shard names in the report


def write_url_table(
    frontier: Frontier,
    router: Router,
    titles: Mapping[int, str],
    journal: Journal,
    verdicts: Sequence[Verdict] = (),
) -> CrawlSummary:
    """Save a finished frontier as a table whose rows are in URL order."""
    decided = {frontier.numbers[verdict.url]: verdict for verdict in verdicts}
    for number, verdict in decided.items():
        if verdict.is_broken:
            frontier.take_links(number)
        elif verdict.target:
            frontier.numbers[verdict.target]  # it gets a row, even if another shard owns it
    numbers = sorted(range(len(frontier.urls)), key=frontier.urls.__getitem__)
    row_of = np.argsort(numbers).astype(np.int32)
    outcomes = [_outcome(frontier, number, decided.get(number)) for number in numbers]
    depths = np.array(frontier.depths, np.int32)[numbers]
    links = [frontier.links.get(number, (b"", b"")) for number in numbers]
    anchors = np.frombuffer(b"".join(each[1] for each in links), np.int32)
    owners = np.array(frontier.owners, np.int32)[numbers]
    table = new_table(
        Strings.of(frontier.urls[number] for number in numbers),
        journal,
        owner=owners,
        domain=np.array([*router.domain_of, NONE], np.int32)[owners],
        outcome=np.array([CODE[each[0]] if each else ELSEWHERE for each in outcomes], np.uint8),
        reason=Strings.of(each[1] if each else "" for each in outcomes),
        depth=np.where(depths == UNREACHED, np.int32(NONE), depths),
        title=Strings.of(titles.get(number, "") for number in numbers),
        link_starts=starts_of([len(targets) for targets, _ in links]),
        link_targets=row_of[np.frombuffer(b"".join(each[0] for each in links), np.int32)],
        link_anchors=frontier.anchors.first_numbers()[anchors],
        anchors=frontier.anchors.texts(),
    )
    for number, visit in frontier.visits.items():
        target = row_of[frontier.numbers[visit.target]] if visit.target else NONE
        set_visit(table, row_of[number], visit, journal.position_of(visit.url), target)
    table.flags[row_of[list(frontier.in_sitemap)]] |= Flag.IN_SITEMAP.value
    for number, verdict in decided.items():
        if verdict.target:
            _merge(table, row_of[number], row_of[frontier.numbers[verdict.target]])
        elif verdict.omitted:
            record = journal.read(journal.position_of(verdict.url))
            table.record[row_of[number]] = journal.append(without_blocks(record, verdict.omitted))
        else:
            flag = Flag.SOFT_404 if verdict.is_broken else Flag.NOT_CONTENT
            table.flags[row_of[number]] |= flag.value
    merge_duplicates(table)
    save_crawl(table, journal)
    return _summarise(table)


def _outcome(
    frontier: Frontier, number: int, verdict: Verdict | None
) -> tuple[Outcome, str] | None:
    if verdict is None:
        return frontier.outcome(number)
    if verdict.target:
        return Outcome.TWIN, verdict.reason
    if verdict.is_broken:
        return Outcome.BROKEN, verdict.reason
    return Outcome.PAGE, "; ".join(filter(None, [verdict.reason, frontier.visits[number].reason]))


def new_table(urls: Strings, journal: Journal, **columns: Any) -> UrlTable:
    """A table of `columns`, with the columns that `set_visit` fills still empty."""
    size = len(urls)
    return UrlTable(
        url=urls,
        status=np.zeros(size, np.uint16),
        target=np.full(size, NONE, np.int32),
        digest=np.zeros(size, np.uint64),
        flags=np.zeros(size, np.uint8),
        record=np.full(size, NONE, np.int64),
        journal=Strings.of([journal.path.name]),
        **columns,
    )


def set_visit(table: UrlTable, row: int, visit: Visit, offset: int, target_row: int) -> None:
    table.status[row], table.record[row], table.target[row] = visit.status, offset, target_row
    table.digest[row] = int.from_bytes(visit.digest[:8])
    table.flags[row] = visit.noindex * Flag.NOINDEX.value + visit.kept * Flag.KEPT.value
    table.flags[row] |= visit.needs_scripts * Flag.NEEDS_SCRIPTS.value
    table.flags[row] |= bool(visit.file_type) * Flag.SEARCHED_DOCUMENT.value


def merge_duplicates(table: UrlTable) -> None:
    """Leave one row of each set of duplicates a node, and point the others (TWIN) at it."""
    pages = np.flatnonzero(table.outcome == CODE[Outcome.PAGE])
    _, group, counts = np.unique(table.digest[pages], return_inverse=True, return_counts=True)
    documents = np.flatnonzero(table.outcome == CODE[Outcome.DOCUMENT])
    digests = {row: table.digest[row] for row in pages[counts[group] > 1].tolist()}
    rows = {table.url[row]: row for row in [*digests, *documents.tolist()]}
    for url, name in representatives({url: digests.get(row) for url, row in rows.items()}).items():
        if url != name:
            _merge(table, rows[url], rows[name])


def _merge(table: UrlTable, row: int, node: int) -> None:
    table.outcome[row], table.target[row] = CODE[Outcome.TWIN], node
    if table.depth[row] != NONE:
        table.depth[node] = min(table.depth[node], table.depth[row])
    table.flags[node] |= table.flags[row] & Flag.IN_SITEMAP.value


def _summarise(table: UrlTable) -> CrawlSummary:
    own = table.outcome[(table.outcome != ELSEWHERE) & (table.owner != NONE)]
    trapped = np.flatnonzero(table.outcome == CODE[Outcome.TRAP]).tolist()
    patterns = Counter(table.reason[row] for row in trapped)
    page_flags = table.flags[table.outcome == CODE[Outcome.PAGE]]
    twins = np.flatnonzero(table.outcome == CODE[Outcome.TWIN])
    in_other_domain = table.domain[table.target[twins]] != table.domain[twins]
    return CrawlSummary(
        outcomes=[Count(OUTCOMES[c], n) for c, n in enumerate(np.bincount(own).tolist()) if n],
        traps=[Count(*each) for each in patterns.items()],
        kept=int(np.count_nonzero(page_flags & Flag.KEPT.value)),
        problems=_unread(table),
        classified=[
            Count(SOFT_404S, int(np.count_nonzero(table.flags & Flag.SOFT_404.value))),
            Count(NOT_CONTENT, int(np.count_nonzero(page_flags & Flag.NOT_CONTENT.value))),
            Count(ELSEWHERE_TOO, int(np.count_nonzero(in_other_domain))),
        ],
    )


def _unread(table: UrlTable) -> list[str]:
    """Notes that name the pages and documents whose text is missing, though they may exist."""
    is_lost = np.isin(table.outcome, [CODE[Outcome.REFUSED], CODE[Outcome.FAILED]])
    pages = np.flatnonzero(is_lost & (table.status == HTTPStatus.OK))
    is_document = table.outcome == CODE[Outcome.DOCUMENT]
    is_wanted = (table.flags & Flag.SEARCHED_DOCUMENT.value > 0) | (table.record == NONE)
    documents = np.flatnonzero(is_document & is_wanted & (np.diff(table.reason.starts) > 0))
    notes = []
    for rows, noun, fault in (
        (pages, "page", "not read"),
        (documents, "document", "not fully read"),
    ):
        notes += [f"{fault}: {table.url[row]} ({table.reason[row]})" for row in rows[:_NAMED]]
        if len(rows) > _NAMED:
            notes[-1] += f", and {counted(len(rows) - _NAMED, f'more {noun}')}"
    return notes
