"""What the searcher knows of a snapshot's words: the shards' Bloom filters, and page counts."""

from collections.abc import Hashable
from typing import NamedTuple

from webcore.messages.search import IndexSummary
from webcore.query.term_filter import all_set, probes_of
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
    def __init__(
        self, stop_words: tuple[str, ...] | None, by_shard: dict[str, IndexSummary]
    ) -> None:
        self._indexes, indexes = by_shard, by_shard.values()
        self.stop = stop_list(stop_words)
        self.has_auxiliary_terms = all(each.has_auxiliary_terms for each in indexes)
        self.optional = FUNCTION_WORDS
        if stop_words is not None or not self.has_auxiliary_terms:
            self.optional |= self.stop
        self._filters = [
            (name, part)
            for name, each in by_shard.items()
            for part in (each, each.updates)
            if part.term_filter
        ]
        self.languages = tuple(sorted({tag for _, part in self._filters for tag in part.languages}))
        ranked = max((each.pages for each in indexes), default=0)
        self.pages = ranked or sum(each.updates.pages for each in indexes)
        self._holders: dict[str, frozenset[str]] = {}
        self._frequencies: dict[Phrase, Frequency] = {}
        self._circumstances: Hashable = None

    def may_have(self, word: str) -> bool:
        return bool(self._shards_with(word))

    def may_hold(self, shard: str, phrase: Phrase) -> bool:
        words = phrase.terms[:-1] if phrase.prefix else phrase.terms
        return shard not in self._indexes or all(shard in self._shards_with(w) for w in words)

    def _shards_with(self, word: str) -> frozenset[str]:
        """The shards whose filters pass the word in some form."""
        if (shards := self._holders.get(word)) is None:
            keys = (stem_key(stem(word, each), each) for each in self.languages)
            stems = [probes_of(filter_key(key)) for key in keys]
            regular, auxiliary = (probes_of(term_key(term)) for term in (word, AUXILIARY + word))
            shards = frozenset(
                name
                for name, index in self._filters
                if all_set(index.term_filter, regular)
                or all_set(index.term_filter, auxiliary)
                or any(all_set(index.stem_filter, probes) for probes in stems)
            )
            if len(self._holders) >= _CACHED:
                self._holders = {}
            self._holders[word] = shards
        return shards

    def frequencies(self, circumstances: Hashable) -> dict[Phrase, Frequency]:
        """The cache to read and fill. It starts anew when what the counts depend on changes."""
        if circumstances != self._circumstances or len(self._frequencies) >= _CACHED:
            self._circumstances, self._frequencies = circumstances, {}
        return self._frequencies
