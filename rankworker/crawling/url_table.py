"""Builds a shard's URL table: from a finished frontier, or from an import."""

from collections import Counter
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import Any

import numpy as np

from crawler.classification.profiles import Verdict
from rankworker.crawling.classifying import without_blocks
from rankworker.crawling.compaction import save_crawl
from rankworker.crawling.journal import Journal
from rankworker.crawling.visits import Visits, flags_of
from webcore.arrays import Array, Ints, Strings, is_repeated
from webcore.columns import LargeColumn
from webcore.interning import chunks
from webcore.memory import release_memory
from webcore.messages.crawl import (
    ELSEWHERE_TOO,
    KEPT_DOCUMENTS,
    NOT_CONTENT,
    SOFT_404S,
    Count,
    CrawlSummary,
)
from webcore.plaintext import counted
from webcore.plan import NOBODY, Router
from webcore.records import Outcome, Visit
from webcore.tables import CODE, ELSEWHERE, NONE, OUTCOMES, Flag, UrlTable
from webcore.urls import document_key, representatives

_MANY_URLS = 30_000  # from which on freed memory is returned between the steps
_DEFERRED = (
    *("title", "link_starts", "link_targets", "link_anchors", "anchors"),
    *("unfollowed_starts", "unfollowed_targets"),
)
_NAMED = 2  # URLs of each kind that a shard names in the report


def write_url_table(
    visits: Visits, router: Router, verdicts: Sequence[Verdict] = ()
) -> CrawlSummary:
    """Save a finished crawl as a table whose rows are in URL order. It empties the frontier."""
    table = _build_table(visits, router, verdicts)
    _release(len(table.url))
    merge_duplicates(table)
    save_crawl(table, visits.journal)
    return _summarise(table)


def _build_table(visits: Visits, router: Router, verdicts: Sequence[Verdict]) -> UrlTable:
    numbers = visits.frontier.numbers
    # A target gets a row, even if another shard owns it.
    duplicates = [(numbers[v.url], numbers[v.target]) for v in verdicts if v.target]
    rows = _settle(visits, [(numbers[v.url], v) for v in verdicts])
    urls, owners, depths, redirects, in_sitemap = visits.frontier.take_urls()
    del numbers
    _release(len(urls))
    outside, elsewhere = owners == NOBODY, (owners != NOBODY) & (owners != visits.frontier.shard)
    unvisited = rows["record"] == NONE
    rows["outcome"][outside & unvisited] = CODE[Outcome.OUT_OF_SCOPE]
    rows["reason"][outside & unvisited] = visits.reasons.number("outside every domain's scope")
    rows["outcome"][elsewhere & unvisited] = ELSEWHERE
    rows["flags"][in_sitemap] |= Flag.IN_SITEMAP.value

    order = urls.argsort().astype(np.int32)
    row_of = np.argsort(order).astype(np.int32)
    urls, owners, reasons = urls.take(order), owners[order], rows["reason"][order]
    table = new_table(
        urls,
        visits.journal,
        owner=owners,
        domain=np.array([*router.domain_of, NONE], np.int32)[owners],
        outcome=rows["outcome"][order],
        reason=visits.reasons.column(reasons),
        depth=depths[order],
        has_plain_links=rows["has_plain_links"][order],
        link_rules=np.array(visits.frontier.link_rules, np.int64),
        **dict.fromkeys(_DEFERRED),
    )
    table.status, table.digest = rows["status"][order], rows["digest"][order]
    table.flags, table.record = rows["flags"][order], rows["record"][order]
    table.target = np.append(row_of, np.int32(NONE))[redirects[order]]
    titles, previous_rows = rows["title"][order], rows["previous_row"][order]
    table.deferred = _large_columns(visits, titles, previous_rows, order, row_of)
    for number, target in duplicates:
        _merge(table, row_of[number], row_of[target])
    return table


def _settle(visits: Visits, verdicts: Sequence[tuple[int, Verdict]]) -> Array:
    """The rows of `visits`, with the outcomes of the shard's other URLs, and with the verdicts."""
    for number, verdict in verdicts:
        if verdict.is_broken:
            visits.drop_links(number)
    rows, journal = visits.take_rows(), visits.journal
    outcomes, reasons, flags, records = (rows[n] for n in ("outcome", "reason", "flags", "record"))
    for number, outcome, reason in visits.frontier.unvisited_outcomes():
        outcomes[number], reasons[number] = CODE[outcome], visits.reasons.number(reason)
    for number, verdict in verdicts:
        reason = verdict.reason
        if verdict.is_broken:
            outcomes[number] = CODE[Outcome.BROKEN]
            flags[number] |= Flag.SOFT_404.value
        elif not verdict.target:
            record = journal.read(int(records[number]))
            reason = "; ".join(filter(None, [reason, record.visit.reason]))
            if verdict.omitted:
                records[number] = journal.append(without_blocks(record, verdict.omitted))
            else:
                flags[number] |= Flag.NOT_CONTENT.value
        reasons[number] = visits.reasons.number(reason)
    return rows


def _large_columns(
    visits: Visits, titles: Ints, previous_rows: Ints, order: Ints, row_of: Ints
) -> Iterator[LargeColumn]:
    """Each is made when the one before it has been written and freed."""
    yield "title", visits.titles.column(titles)
    del titles
    for name, lists in (
        ("unfollowed", visits.frontier.unfollowed),
        ("link", visits.frontier.links),
    ):
        starts, targets = lists.take(order)
        for part in chunks(len(targets)):
            targets[part] = row_of[targets[part]]
        yield f"{name}_starts", starts
        yield f"{name}_targets", targets
    counts = np.diff(starts).astype(np.int32)
    del starts, targets, row_of
    _release(len(order))
    anchors, texts = visits.take_anchors(order, previous_rows, counts)
    yield "link_anchors", anchors
    del anchors
    _release(len(order))
    yield "anchors", texts


def _release(urls: int) -> None:
    if urls >= _MANY_URLS:
        release_memory()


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
    table.flags[row] = flags_of(visit)


def merge_duplicates(table: UrlTable) -> None:
    """Leave one row of each set of duplicates a node, and point the others (TWIN) at it."""
    pages = np.flatnonzero((table.outcome == CODE[Outcome.PAGE]) & (table.digest != 0))
    digests = {row: table.digest[row] for row in pages[is_repeated(table.digest[pages])].tolist()}
    documents = np.flatnonzero(table.outcome == CODE[Outcome.DOCUMENT])
    keys = np.fromiter((hash(document_key(table.url[row])) for row in documents.data), np.int64)
    documents = documents[is_repeated(keys)]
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
    trapped = np.flatnonzero(table.outcome == CODE[Outcome.TRAP]).data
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
            Count(KEPT_DOCUMENTS, _kept_documents(table)),
        ],
    )


def _kept_documents(table: UrlTable) -> int:
    both = (Flag.KEPT | Flag.SEARCHED_DOCUMENT).value
    flags = table.flags[table.outcome == CODE[Outcome.DOCUMENT]]
    return int(np.count_nonzero(flags & both == both))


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
