"""Indexes built straight from texts, and a search over them with no network between."""

import numpy as np

from rankworker.index import Index, IndexPage, index_tally, write_index, write_statistics
from rankworker.index.search import query_phase
from webcore.messages.search import QueryPhase
from webcore.query.parser import parse
from webcore.records import Text
from webcore.terms.tokeniser import stop_list


def page(name, *blocks, title="", headings=(), anchors=()):
    text = Text(title, list(blocks), list(headings))
    return IndexPage(f"http://example.edu/{name}", 0, lambda: text, lambda: list(anchors))


class Shard:
    """The pages have equal scores unless `scores` gives them, best first."""

    def __init__(self, folder, pages, stop_words=None, scores=None):
        write_index(folder / "index", pages, stop_words, None)
        write_statistics(folder / "statistics", index_tally(folder / "index"))
        scores = np.array(scores or [1 / len(pages) for _ in pages], np.float64)
        self.index = Index(folder / "index", folder / "statistics", scores)
        self.stop = stop_list(stop_words)

    def find(self, text, order="pagerank", synonyms=()):
        parsed = parse(text, self.stop, synonyms)
        if parsed.is_empty:
            return None
        return query_phase(self.index, QueryPhase(parsed.query, order, 0, 100, (), True, 100), ())

    def names(self, text, order="pagerank", synonyms=()):
        found = self.find(text, order, synonyms)
        return [hit.url.split("/", 3)[3] for hit in found.hits] if found else []
