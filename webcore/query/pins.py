"""Which pins a query brings up. No I/O.

A query brings up a pin if it has every word of one of the pin's queries, and those are more than
half of its own. Stop words do not count.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from operator import attrgetter

from rapidfuzz import process
from rapidfuzz.distance import OSA

from webcore.query import typos
from webcore.query.analyser import LONG_QUERY, QueryWord, analyse
from webcore.query.parser import Synonyms
from webcore.query.phrases import word_sequence
from webcore.query.syntax import lex
from webcore.settings import Pin
from webcore.terms.function_words import FUNCTION_WORDS
from webcore.terms.stemming import stem

_MAX_EDITS = 2
_LONGEST = 2 * LONG_QUERY  # words of a query that is compared at all


class PinIndex:
    """Compares stems in `language`, as the forgiving match does; with none, words as typed.

    It is the analyser's vocabulary too, since a pin's words need not be on any page.
    """

    has_auxiliary_terms = True

    def __init__(self, pins: tuple[Pin, ...], stop: frozenset[str], language: str) -> None:
        self.stop, self._language = stop, language
        self.optional = FUNCTION_WORDS if language else stop
        self.languages: tuple[str, ...] = (language,) if language else ()
        self._keys: set[str] = set()
        self._words: list[str] = []
        self._by_first_key: dict[str, list[tuple[frozenset[str], int]]] = {}
        for number, pin in enumerate(pins):
            for query in pin.queries:
                words = _required(self._words_of(query, ()))
                if keys := frozenset(self._key(word.text) for word in words):
                    self._by_first_key.setdefault(min(keys), []).append((keys, number))
                self._words += (word.text for word in words)
        self._keys = set(map(self._key, self._words))

    def may_have(self, word: str) -> bool:
        return self._key(word) in self._keys

    def matching(
        self, query: str, synonyms: Synonyms, typo_suspects: Mapping[str, int]
    ) -> Iterator[tuple[float, int]]:
        """For each match, the share of the query's words that it covers, and the pin's number."""
        words = self._words_of(query, synonyms)
        offers = {word.text: self._offered(word, synonyms, typo_suspects) for word in words}
        offered, required = set[str]().union(*offers.values()), _required(words)
        for keys, number in (each for key in offered for each in self._by_first_key.get(key, ())):
            share = sum(not keys.isdisjoint(offers[each.text]) for each in required) / len(required)
            if keys <= offered and share > 0.5:
                yield share, number

    def _words_of(self, query: str, synonyms: Synonyms) -> list[QueryWord]:
        """Nothing for a query that leaves something out, or names a site."""
        tokens = lex(query.replace('"', " "), prose=True)
        if len(tokens) > _LONGEST or any(each.negated or each.kind == "site" for each in tokens):
            return []
        words = analyse([each for each in tokens if each.kind == "word"], self, synonyms)
        return list({word.text: word for word in sorted(words, key=attrgetter("role"))}.values())

    def _offered(
        self, word: QueryWord, synonyms: Synonyms, typo_suspects: Mapping[str, int]
    ) -> set[str]:
        """The keys of the pins' words that it may stand for."""
        terms = {word.text, *word.words}
        if self._language:
            terms.update(term.lower() for variant in word.variants for term in variant.terms)
        else:
            groups = ([word_sequence(member).words for member in group] for group in synonyms)
            alike = (group for group in groups if list(word.words) in group)
            terms.update(term for group in alike for member in group for term in member)
        if word.text in typo_suspects and not self.may_have(word.text):
            near = process.extract(
                word.text, self._words, scorer=OSA.distance, score_cutoff=_MAX_EDITS
            )
            digits = _digits(word.text)  # `math102` is another course than `math101`
            candidates = {each[0]: 1 for each in near if _digits(each[0]) == digits}
            matches = typo_suspects[word.text]
            terms.update(typos.corrections(word.text, candidates, matches, self.languages, False))
        return set(map(self._key, terms))

    def _key(self, word: str) -> str:
        return stem(word, self._language) if self._language and word not in self.optional else word


def _digits(word: str) -> list[str]:
    return list(filter(str.isdecimal, word))


def _required(words: list[QueryWord]) -> list[QueryWord]:
    """Of two words, a stop word counts if it may be an acronym, as in `it services`."""
    return [word for word in words if word.role or (len(words) == 2 and len(word.variants) > 1)]


pin_index = lru_cache(maxsize=16)(PinIndex)
