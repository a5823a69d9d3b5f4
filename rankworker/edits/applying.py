"""Brings a snapshot up to date with its shard's edit log. Every step can be repeated."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from rankworker.edits.log import Edit, LoggedEdit, log_of
from rankworker.edits.pages import Pages
from rankworker.index.reader import ShardIndex, UpdateState
from rankworker.index.updates import StoredUpdates, Update, apply_updates, ranked_anchors
from rankworker.layout import STATISTICS, DataFolder
from webcore.catalog import PROVISIONAL, Catalog
from webcore.documents import with_names
from webcore.errors import StorageError
from webcore.records import Outcome, Text
from webcore.tables import GraphTable, UrlTable


def applied_edits(folder: Path, table: UrlTable) -> dict[str, LoggedEdit]:
    """The edits that this snapshot shows. Its table may have some of those versions itself."""
    cursor = UpdateState.read(folder).cursor
    return log_of(folder).pending(table.last_live_crawl, int(cursor)) if cursor else {}


def served_pages(folder: Path) -> Pages:
    table = UrlTable.open(folder)
    return Pages(table, {url: each.edit for url, each in applied_edits(folder, table).items()})


def catch_up(
    catalog: Catalog, data: DataFolder, shard: str, snapshot: int, draft: Path | None = None
) -> None:
    """Apply the edits that a snapshot lacks, or the `draft` of a copy of it."""
    folder = draft or data.snapshot(shard, snapshot)
    digest = log_of(folder).digest()
    _apply_edits(catalog, folder, shard, snapshot)
    log_of(folder).applied[snapshot] = digest


def _apply_edits(catalog: Catalog, folder: Path, shard: str, snapshot: int) -> None:
    """A snapshot that is not listed yet ranks the latest crawl."""
    listed = next((each for each in catalog.snapshots if each.number == snapshot), None)
    corpus, log = listed.corpus if listed else catalog.crawl, log_of(folder)
    if corpus is None or corpus.source != "crawl" or not log.batches():
        return
    domains = next((each.domains for each in corpus.shards if each.name == shard), None)
    if not domains:
        return
    with log.applying():
        table, index = UrlTable.open(folder), ShardIndex(folder, reuse=True)
        stored = StoredUpdates(folder, index)
        edits, cursor = log.pending(table.last_live_crawl), int(stored.cursor or 0)
        sequences = [each.sequence for each in log.batches() if each.crawl >= table.last_live_crawl]
        if 0 < index.state.batches_read < bisect_right(sequences, cursor):
            cursor = 0  # another copy has sent an earlier batch
        pages = Pages(table, {url: each.edit for url, each in edits.items()})
        scores = _Scores(folder, pages, sum(domain.pages for domain in corpus.domains))
        new = [each for each in edits.values() if each.batch.sequence > cursor]
        updates = [
            Update(url, domains[0], _text(each, url, index), scores.of(url))
            for each in new
            for url in _urls_to_update(each.edit, pages, stored)
        ]
        if updates:
            cursor = max(each.batch.sequence for each in new)
            stop_words = listed.stop_words if listed else None
            apply_updates(folder, updates, str(cursor), stop_words, bisect_right(sequences, cursor))


def catch_up_served(catalog: Catalog, data: DataFolder, shard: str) -> None:
    """The published snapshot, and any finished one that is about to be published."""
    last = max((each.number for each in catalog.snapshots), default=0)
    for number in data.snapshots(shard):
        if number == catalog.published != PROVISIONAL:
            catch_up(catalog, data, shard, number)
        elif number > last and (marker := data.snapshot(shard, number) / STATISTICS).exists():
            try:
                catch_up(catalog, data, shard, number)
            except StorageError:
                if marker.exists():  # else a failed build's files have just been pruned
                    raise


def has_unranked_edits(crawl_folder: Path) -> bool:
    if not log_of(crawl_folder).batches():
        return False
    table = UrlTable.open(crawl_folder)
    crawled, edits = Pages(table, {}), log_of(crawl_folder).pending(table.last_live_crawl)
    return not all(crawled.has_crawled(each.edit) for each in edits.values())


def prune_edits(data: DataFolder) -> None:
    """Delete the edits that all of a shard's crawls and snapshots supersede."""
    for shard in data.shards():
        if (log := log_of(data.snapshot(shard, 0))).batches():
            log.prune(superseded_before(data, shard))


def superseded_before(data: DataFolder, shard: str) -> int:
    """All of a shard's crawls and snapshots were fetched by this crawl or a later one."""
    folders = [data.crawl(shard, number) for number in data.crawls(shard)]
    folders += [data.snapshot(shard, number) for number in data.snapshots(shard)]
    try:
        return min((UrlTable.open(folder).last_live_crawl for folder in folders), default=0)
    except StorageError:  # such as an unfinished crawl, which has no table yet
        return 0


def _urls_to_update(edit: Edit, pages: Pages, stored: StoredUpdates) -> Iterator[str]:
    """None if the snapshot has this version. Its crawl may know the page by another spelling."""
    if stored.find(edit.url):
        yield edit.url
        return
    crawled = Pages(pages.table, {})
    other = crawled.other_spelling(edit.url) if edit.is_node else None
    if other and pages.is_node(other):
        is_same = crawled.has_crawled(replace(edit, url=other)) and not stored.find(other)
        if other not in pages.edits and not is_same:
            yield other
    elif not pages.has_crawled(edit):
        yield edit.url


def _text(logged: LoggedEdit, url: str, index: ShardIndex) -> Text | None:
    if not logged.edit.is_result:
        return None
    edit, record, own_text = logged.page()
    if edit.outcome is Outcome.PAGE:
        return own_text or record.text()
    text = record.text() if record.packed_text else Text(type=record.visit.file_type or "text")
    return with_names(text, url, ranked_anchors(index, url))


class _Scores:
    def __init__(self, folder: Path, pages: Pages, ranked: int) -> None:
        self._graph = GraphTable.open(folder)
        self._pages, self._uniform = pages, 1 / max(ranked, 1)

    def of(self, url: str) -> float:
        """The node's score. A new page's is provisional: the median of its shard."""
        graph, row = self._graph, self._pages.row(url)
        if not len(graph.row):
            return self._uniform
        position = bisect_left(graph.row.data, row) if row is not None else len(graph.row)
        if position == len(graph.row) or graph.row[position] != row:
            position = graph.order[len(graph.order) // 2]
        return float(graph.score[position])
