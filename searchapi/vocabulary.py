"""What the searcher knows of a snapshot's words: the shards' Bloom filters, and page counts."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from webcore.messages.search import IndexSummary
from webcore.query.term_filter import may_hold
from webcore.query.tree import Phrase
from webcore.terms.function_words import FUNCTION_WORDS
from webcore.terms.stemming import filter_key, stem, stem_key
from webcore.terms.tokeniser import AUXILIARY, stop_list, term_key

_CACHED = 50_000  # words, and phrases


class Frequency(NamedTuple):
    """A phrase's document frequency in the whole cluster."""

    own: int = 0  # outside templates
    anywhere: int = 0
    shards: frozenset[str] = frozenset()


class ClusterVocabulary:
    def __init__(self, stop_words: tuple[str, ...] | None, indexes: Iterable[IndexSummary]) -> None:
        self._indexes = indexes = list(indexes)
        self.stop = stop_list(stop_words)
        self.has_auxiliary_terms = all(each.has_auxiliary_terms for each in indexes)
        self.optional = FUNCTION_WORDS
        if stop_words is not None or not self.has_auxiliary_terms:
            self.optional |= self.stop
        self.languages = tuple(sorted({name for each in indexes for name in each.languages}))
        self.pages = max((each.pages for each in indexes), default=0)
        self._present: dict[str, bool] = {}
        self._frequencies: dict[Phrase, Frequency] = {}
        self._circumstances: Hashable = None

    def may_have(self, word: str) -> bool:
        if (known := self._present.get(word)) is None:
            terms = [each.term_filter for each in self._indexes]
            stems = [each.stem_filter for each in self._indexes]
            keys = (stem_key(stem(word, each), each) for each in self.languages)
            known = any(may_hold(stems, filter_key(key)) for key in keys) or any(
                may_hold(terms, term_key(term)) for term in (word, AUXILIARY + word)
            )
            if len(self._present) >= _CACHED:
                self._present = {}
            self._present[word] = known
        return known

    def frequencies(self, circumstances: Hashable) -> dict[Phrase, Frequency]:
        """The cache to read and fill. It starts anew when what the counts depend on changes."""
        if circumstances != self._circumstances or len(self._frequencies) >= _CACHED:
            self._circumstances, self._frequencies = circumstances, {}
        return self._frequencies
