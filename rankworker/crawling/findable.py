"""How many of a shard's pages can still be found by their own text, compared with the last crawl.

A site in trouble may answer every URL with status 200 and one message, often inside its usual
menus, or with a request id that makes each copy differ. So a page's own text is measured as the
word trigrams that no other page has, without the ids. A page is emptied if little of it is left.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from msgspec.structs import replace

from rankworker.crawling.journal import Journal
from rankworker.crawling.sources import PreviousCrawl
from webcore.arrays import Ints
from webcore.messages.crawl import Findable
from webcore.records import Outcome, Text
from webcore.tables import CODE, Flag, UrlTable

# The sample is runs of neighbours in URL order, so that a section's menu is seen to be shared.
SAMPLE_RUNS, RUN_LENGTH = 20, 10
MAX_WORDS = 3000  # of a page
MIN_CHANGED = 0.05  # the share of pages that must have changed for texts to be compared
EMPTIED = 0.25  # the share of its own text at or below which a page is emptied
FEW = 5  # trigrams: as many as a message gets from quoting the page's URL

_WORD = re.compile(r"[\u2e80-\u9fff\u0e00-\u0eff]|[^\W_]+")  # scripts without spaces: by character
# A number, a hexadecimal string, letters and digits mixed, or something longer than any word.
_ID = re.compile(r"[a-f]*\d[\da-f]*|[a-f]{6,}|.*\d\D.*|.{24,}")

Block = tuple[str, ...]


def measure_findable(journal: Journal, previous: PreviousCrawl) -> Findable:
    """`journal` is that of a finished crawl, whose URL table lies beside it."""
    table = UrlTable.open(journal.path.parent)
    before = _originals_elsewhere(previous.table) if previous.table else (0, 0)
    pages, documents = _originals_elsewhere(table)
    return replace(
        _measure_pages(table, journal, previous),
        documents=len(_read_documents(table)),
        merged=max(pages - before[0], 0),
        merged_documents=max(documents - before[1], 0),
    )


def _measure_pages(table: UrlTable, journal: Journal, previous: PreviousCrawl) -> Findable:
    rows = _searchable(table)
    if previous.table is None or previous.damage:
        return Findable(len(rows))
    old_rows = _searchable(previous.table)
    changed = np.count_nonzero(~np.isin(table.digest[rows], previous.table.digest[old_rows]))
    if changed <= MIN_CHANGED * len(rows):
        return Findable(len(rows), len(old_rows), textless=len(rows))
    with_text = np.append(old_rows, _read_documents(previous.table))  # a message may replace either
    common = rows[np.isin(_url_hashes(table, rows), _url_hashes(previous.table, with_text))]
    versions = ((previous.find(url), journal.find(url)) for url in table.url.texts(_sample(common)))
    pairs = [(old.text(), new.text()) for old, new in versions if old and new]
    scale = len(common) / max(len(pairs), 1)
    emptied, textless = (round(count * scale) for count in compare(pairs))
    return Findable(len(rows), len(old_rows), emptied, textless)


def compare(pairs: list[tuple[Text, Text]]) -> tuple[int, int]:
    """Of the pages' old and new versions: how many were emptied, and how many more have no text."""
    pages = [_Versions(*pair) for pair in pairs]
    old_counts = Counter(gram for page in pages for gram in page.old_body | page.old_labels)
    new_counts = Counter(gram for page in pages for gram in page.new)
    emptied = textless = 0
    for page in pages:
        # An error page may keep the title and the headings, so they count only if that is all.
        labels = {gram for gram in page.old_labels if old_counts[gram] == 1}
        body = {gram for gram in page.old_body if old_counts[gram] == 1}
        before, ignored = (body, labels - body) if body else (labels, set())
        after = sum(gram in before or new_counts[gram] == 1 for gram in page.new - ignored)
        if before and page.has_changed and after <= EMPTIED * len(before):
            emptied += 1
        else:
            textless += len(body) <= FEW and after <= len(labels) + FEW
    return emptied, textless


class _Versions:
    """The trigrams of a page's two versions. An id counts only if the old version has it."""

    def __init__(self, old: Text, new: Text) -> None:
        old_blocks, new_blocks = list(_blocks(old)), list(_blocks(new))
        old_words, new_words = (set[str]().union(*each) for each in (old_blocks, new_blocks))
        ids = set(filter(_ID.fullmatch, old_words ^ new_words))
        self.has_changed = bool((old_words ^ new_words) - ids) or old_words > new_words
        if not self.has_changed:  # only figures differ, or it is the same message with a new id
            old_blocks = [tuple(word for word in each if word not in ids) for each in old_blocks]
        ids -= old_words
        labels = {0, *(position + 1 for position in old.headings)}
        self.old_labels = _trigrams(each for n, each in enumerate(old_blocks) if n in labels)
        self.old_body = _trigrams(each for n, each in enumerate(old_blocks) if n not in labels)
        self.new = _trigrams(tuple(word for word in each if word not in ids) for each in new_blocks)


def _blocks(text: Text) -> Iterator[Block]:
    """The words of the title, and then of each block."""
    left = MAX_WORDS
    for block in (text.title, *text.blocks):
        words = tuple(found[0].lower() for found in islice(_WORD.finditer(block), left))
        yield words
        if not (left := left - len(words)):
            return


def _trigrams(blocks: Iterable[Block]) -> set[int]:
    """Their hashes. A block of fewer than three words counts as one."""
    return {hash(each[n : n + 3]) for each in blocks if each for n in range(max(len(each) - 2, 1))}


def _searchable(table: UrlTable) -> Ints:
    is_result = table.flags & (Flag.NOINDEX | Flag.NOT_CONTENT).value == 0
    return np.flatnonzero((table.outcome == CODE[Outcome.PAGE]) & is_result)


def _url_hashes(table: UrlTable, rows: Ints) -> Ints:
    return np.fromiter(map(hash, map(table.url.__getitem__, rows.data)), np.int64, len(rows))


def _read_documents(table: UrlTable) -> Ints:
    """Only a document that was read, and is not damaged, has a digest."""
    is_result = (table.flags & Flag.NOINDEX.value == 0) & (table.digest != 0)
    return np.flatnonzero((table.outcome == CODE[Outcome.DOCUMENT]) & is_result)


def _originals_elsewhere(table: UrlTable) -> tuple[int, int]:
    """How many pages and documents of other domains stand for some of this shard's.

    They are counted, and not their copies: a notice that replaces a hundred pages is one page.
    """
    twins = np.flatnonzero(table.outcome == CODE[Outcome.TWIN])
    twins = twins[table.domain[table.target[twins]] != table.domain[twins]]
    targets, is_document = (
        table.target[twins],
        table.flags[twins] & Flag.SEARCHED_DOCUMENT.value > 0,
    )
    return len(np.unique(targets[~is_document])), len(np.unique(targets[is_document]))


def _sample(rows: Ints) -> Ints:
    if len(rows) <= SAMPLE_RUNS * RUN_LENGTH:
        return rows
    starts = ((2 * run + 1) * len(rows) // (2 * SAMPLE_RUNS) for run in range(SAMPLE_RUNS))
    return np.concatenate([rows[n - RUN_LENGTH // 2 : n + RUN_LENGTH // 2] for n in starts])
