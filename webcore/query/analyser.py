"""The analyser of the forgiving match: from the text as typed to words and their variants.

It knows nothing of what the index holds but what `Vocabulary` tells it, and does no I/O.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from webcore.query.parser import Synonyms, clauses_of
from webcore.query.phrases import WordSequence, phrase_of, word_sequence
from webcore.query.spellings import PHONE_DIGITS, other_spellings, phone_groupings, splits
from webcore.query.syntax import Token
from webcore.query.tree import Lookup, Phrase, Role
from webcore.terms.folding import fold, transliterate_umlauts
from webcore.terms.function_words import FUNCTION_WORDS, HONORIFICS
from webcore.terms.stemming import DEFAULT_LANGUAGE, stem
from webcore.terms.tokeniser import is_letter, visible_term

# What an occurrence counts for, beside one of the word as typed.
RESPELT, SYNONYM, UNJOINED, FOLDED_ACRONYM = 0.9, 0.7, 0.5, 0.1

LONG_QUERY = 12  # words; beyond these a query is prose, and its words are taken as they stand
_SENTENCE = 6  # words
_NO_STOP_WORDS: frozenset[str] = frozenset()
_SEPARATE = 3  # letters in each part, from which a hyphen is as good as a space

_OFTEN_ACRONYMS = ("it", "who", "us")
_OFTEN_NAMES = ("will", "may", "do", "an", "so", "he")
_SPELT_OUT_UMLAUT = re.compile(r"(?<=[aou])(?<!qu)e(?=\w\w)")

Variants = dict[Phrase, float]


class Vocabulary(Protocol):
    """What the index is known to hold."""

    stop: frozenset[str]  # the words that have only auxiliary terms
    optional: frozenset[str]  # those that no page needs
    languages: tuple[str, ...]
    has_auxiliary_terms: bool

    def may_have(self, word: str) -> bool:
        """False if no page has any form of the word."""


@dataclass
class QueryWord:
    text: str  # folded
    role: Role
    variants: Variants
    words: tuple[str, ...] = ()  # of an unquoted word or compound
    # Optional words beside a compound that the index has, and the words to use if it has not.
    parts: list["QueryWord"] = field(default_factory=list)
    pair_terms: list[str] = field(default_factory=list)  # of a compound of three or more words
    has_synonyms: bool = False


class _Typed(NamedTuple):
    compound: WordSequence
    token: str  # in which it stands, as typed


def analyse(tokens: list[Token], vocabulary: Vocabulary, synonyms: Synonyms) -> list[QueryWord]:
    """The words to search for, in the order typed."""
    analyser = _Analyser(tokens, vocabulary, synonyms)
    words: list[QueryWord] = []
    run: list[Token] = []  # of plain words, whose neighbours matter
    for clause in clauses_of(tokens):
        if len(clause) == 1 and clause[0].kind == "word":
            run += clause
            continue
        words += analyser.words(run)
        words += analyser.either(clause) if len(clause) > 1 else analyser.quoted(clause[0])
        run = []
    words += analyser.words(run)
    if not any(word.role for word in words):  # it is all function words: `will may`
        for word in words:
            word.role = Role.WANTED
    return words


def strict_phrase(text: str, vocabulary: Vocabulary) -> Phrase | None:
    """The words in a row and as typed, stop words included."""
    unindexed = _NO_STOP_WORDS if vocabulary.has_auxiliary_terms else vocabulary.stop
    if phrase := phrase_of(word_sequence(text), unindexed):
        whole = len(phrase.terms) - phrase.prefix
        terms = [visible_term(term, vocabulary.stop) for term in phrase.terms[:whole]]
        return replace(phrase, terms=(*terms, *phrase.terms[whole:]))
    return None


def forms(*words: str) -> Phrase:
    """Any forms of the words, in a row."""
    return Phrase(words, tuple(range(len(words))), lookup=Lookup.FORMS)


def literal(term: str) -> Phrase:
    """The term in this very spelling, also as a stop word or in text that is not shown."""
    return Phrase((term,), highlights=(term.lower(),), lookup=Lookup.WITH_AUXILIARY)


def in_a_row(terms: Sequence[str], highlights: tuple[str, ...]) -> Phrase:
    return Phrase(tuple(terms), tuple(range(len(terms))), False, highlights, Lookup.WITH_AUXILIARY)


class _Analyser:
    def __init__(self, tokens: list[Token], vocabulary: Vocabulary, synonyms: Synonyms) -> None:
        self._vocabulary = vocabulary
        self._synonyms = _synonym_table(synonyms, vocabulary.languages)
        self._is_prose = len(tokens) > LONG_QUERY
        self._is_short = len(tokens) <= 3
        self._heeds_case = self._is_short or any(not each.text.isupper() for each in tokens)

    def quoted(self, token: Token) -> list[QueryWord]:
        phrase = strict_phrase(token.text, self._vocabulary)
        return [QueryWord(fold(token.text).strip(), Role.STRICT, {phrase: 1.0})] if phrase else []

    def either(self, clause: list[Token]) -> list[QueryWord]:
        """`a OR b` is one word, with the variants of both."""
        sides = []
        for token in clause:
            found = self.quoted(token) if token.kind == "phrase" else self.words([token])
            if len(found) > 1:  # such as `part-time`
                found = [self._compound(word_sequence(token.text), token.text)]
            sides += found
        variants = {phrase: boost for side in sides for phrase, boost in side.variants.items()}
        role = Role.STRICT if all(side.role == Role.STRICT for side in sides) else Role.WANTED
        return [QueryWord(" OR ".join(side.text for side in sides), role, variants)] * bool(sides)

    def words(self, tokens: list[Token]) -> list[QueryWord]:
        typed = [
            _Typed(each, token.text)
            for token in tokens
            for compound in word_sequence(token.text).compounds()
            for each in _separated(_without_possessive(compound))
        ]
        words = [self._compound(*each) for each in typed]
        for place, word in enumerate(words):
            if self._is_optional(typed, place):
                word.role = Role.OPTIONAL
        if not self._is_prose:
            self._add_joined(words)
            self._add_phone_numbers(words)
        self._add_synonyms(words)
        return words

    def _is_optional(self, typed: list[_Typed], place: int) -> bool:
        compound, token = typed[place]
        text = compound.text()
        if text in HONORIFICS:
            return place + 1 < len(typed)
        if compound.starred or text not in self._vocabulary.optional:
            # In a sentence, most of the stop list is filler: `I would like to know about`.
            return len(typed) > _SENTENCE and text in self._vocabulary.stop and len(text) > 1
        if not self._vocabulary.has_auxiliary_terms:
            return True
        if self._is_acronym(text, token):
            return False
        # A name, as in `Will Smith` or `Wei He`, or a letter, as in `Hall A`.
        capitalised = [each.token[0].isupper() for each in typed]
        is_named = self._is_short and len(typed) == 2 and all(capitalised)
        return not (is_named and (place == 1 or text in _OFTEN_NAMES))

    def _is_acronym(self, word: str, token: str) -> bool:
        return self._heeds_case and len(word) > 1 and word.isalpha() and word.upper() in token

    def _compound(self, compound: WordSequence, token: str) -> QueryWord:
        words, text = tuple(compound.words), compound.text()
        if len(words) == 1 and not compound.starred:
            return QueryWord(text, Role.WANTED, self._variants(text, token), words)
        whole = phrase_of(compound, _NO_STOP_WORDS)
        assert whole is not None
        variants = {replace(whole, lookup=Lookup.WITH_AUXILIARY): 1.0}
        if compound.starred:
            return QueryWord(text + "*", Role.WANTED, variants)
        if not is_letter(text):
            # Korean is written with and without spaces.
            if "가" <= text[0] <= "힣":
                variants[in_a_row(words, whole.terms)] = RESPELT
            parts = [QueryWord(pair, Role.WANTED, {literal(pair): 1.0}) for pair in whole.terms]
            return QueryWord(text, Role.WANTED, variants, words, parts * (len(parts) > 1))
        joined = "".join(words)
        if joined.isdecimal():
            variants |= self._phone_variants(joined)
        elif self._vocabulary.may_have(joined):
            variants[forms(joined)] = RESPELT
        hyphenated = set(compound.joiners) <= {"-", " ", "'"}
        if hyphenated or len(words) == 2:  # the parts of a longer name are searched anyway
            variants[forms(*words)] = RESPELT if hyphenated else UNJOINED
        parts = [self._compound(WordSequence([word], []), token) for word in words]
        for part in parts:
            is_slight = part.text in self._vocabulary.optional or len(part.text) == 1
            part.role = Role.OPTIONAL if is_slight else Role.WANTED
        pair_terms = list(whole.terms) if len(whole.terms) > 1 and not hyphenated else []
        return QueryWord(text, Role.WANTED, variants, words, parts, pair_terms)

    def _variants(self, word: str, token: str = "") -> Variants:
        vocabulary = self._vocabulary
        if word in FUNCTION_WORDS:  # its stem would be that of other words: `does` and `doe`
            if self._is_acronym(word, token) or (self._is_short and word in _OFTEN_ACRONYMS):
                spelt_out = (literal(word.upper()), literal(".".join(word)))
                return dict.fromkeys(spelt_out, 1.0) | {literal(word): FOLDED_ACRONYM}
            return {literal(word): 1.0}
        # A page's `Müller` is found as `mueller`, but is highlighted as `muller`.
        without_e = _SPELT_OUT_UMLAUT.sub("", word)
        variants = {replace(forms(word), highlights=(without_e,) * (without_e != word)): 1.0}
        spellings = list(other_spellings(word))
        if not token.isascii():
            pairs = zip(
                *(word_sequence(each).words for each in (token, transliterate_umlauts(token))),
                strict=False,
            )
            spellings += [other for plain, other in pairs if plain == word != other]
        variants |= {forms(each): RESPELT for each in spellings if vocabulary.may_have(each)}
        if self._is_prose:
            return variants
        if word.isdecimal():
            return variants | self._phone_variants(word)
        for pieces in splits(word):
            if FUNCTION_WORDS.isdisjoint(pieces[:1]) and all(map(vocabulary.may_have, pieces)):
                spelt = in_a_row(pieces, pieces)
                variants[forms(*pieces) if len(pieces[-1]) > 3 else spelt] = UNJOINED
        dotted = [f"{first}.{second}" for first, second in pairwise(word)]  # `M.B.A.`
        if 2 < len(word) <= 5 and all(map(vocabulary.may_have, dotted)):
            variants[in_a_row(dotted, (".".join(word),))] = RESPELT
        return variants

    def _phone_variants(self, digits: str) -> Variants:
        if len(digits) not in PHONE_DIGITS:
            return {}
        groupings = phone_groupings(digits, self._vocabulary.may_have)
        return {forms(*groups): 1.0 for groups in groupings}

    def _add_joined(self, words: list[QueryWord]) -> None:
        """`child care` is also `childcare`, and `log in` is `login`."""
        for first, second in pairwise(words):
            if not (first.role and first.words and second.words and is_letter(first.text)):
                continue
            joined = "".join((*first.words, *second.words))
            is_ending = stem(joined, DEFAULT_LANGUAGE) == stem(first.text, DEFAULT_LANGUAGE)
            if not is_ending and not joined.isdecimal() and self._vocabulary.may_have(joined):
                for word in (first, second):
                    word.variants.setdefault(forms(joined), RESPELT)

    def _add_phone_numbers(self, words: list[QueryWord]) -> None:
        """A run of numbers may be one phone number, which then stands in for each of them."""
        for is_number, group in groupby(words, lambda word: "".join(word.words).isdecimal()):
            if is_number and len(run := list(group)) > 1:
                variants = self._phone_variants("".join(n for word in run for n in word.words))
                for word in run:
                    word.variants |= variants

    def _add_synonyms(self, words: list[QueryWord]) -> None:
        """A synonym of several words stands in for each of them."""
        longest = max(map(len, (key[1] for key in self._synonyms)), default=0) + 1
        for first in range(len(words) if self._synonyms else 0):
            for last in range(first + 1, min(first + longest, len(words)) + 1):
                span = words[first:last]
                if not all(word.words for word in span) or not any(word.role for word in span):
                    continue
                typed = [each for word in span for each in word.words]
                spelt = [typed, *([each] for each in other_spellings(typed[0]) if len(typed) == 1)]
                keys = (key for each in spelt for key in _keys(each, self._vocabulary.languages))
                for member in dict.fromkeys(m for key in keys for m in self._synonyms.get(key, ())):
                    for phrase, boost in self._member_variants(member).items():
                        for word in span:
                            word.variants.setdefault(phrase, boost * SYNONYM)
                            word.has_synonyms = True

    def _member_variants(self, member: str) -> Variants:
        sequence = word_sequence(member)
        if len(sequence.compounds()) == 1:
            variants = self._compound(sequence, member).variants
            return {phrase: boost for phrase, boost in variants.items() if boost > FOLDED_ACRONYM}
        unindexed = (
            _NO_STOP_WORDS if self._vocabulary.has_auxiliary_terms else self._vocabulary.stop
        )
        phrase = phrase_of(sequence, unindexed)
        return {replace(phrase, lookup=Lookup.FORMS, highlights=()): 1.0} if phrase else {}


def _without_possessive(compound: WordSequence) -> WordSequence:
    if compound.words[-1] == "s" and compound.joiners[-1:] == ["'"] and not compound.starred:
        return WordSequence(compound.words[:-1], compound.joiners[:-1])
    return compound


def _separated(compound: WordSequence) -> list[WordSequence]:
    """`part-time` is two words, but `e-mail` and `covid-19` are one."""
    words = compound.words
    if compound.starred or not set(compound.joiners) <= {"-", "/"}:
        return [compound]
    if all(word.isalpha() and (len(word) >= _SEPARATE or word in FUNCTION_WORDS) for word in words):
        return [WordSequence([word], []) for word in words]
    return [compound]


_Key = tuple[str, tuple[str, ...]]  # a language, and stems in it


def _keys(words: Sequence[str], languages: tuple[str, ...]) -> Iterator[_Key]:
    for language in languages:
        yield (
            language,
            tuple(word if word in FUNCTION_WORDS else stem(word, language) for word in words),
        )
        if len(words) > 1:
            yield language, (stem("".join(words), language),)


@lru_cache(maxsize=4)
def _synonym_table(synonyms: Synonyms, languages: tuple[str, ...]) -> dict[_Key, list[str]]:
    table: dict[_Key, list[str]] = {}
    for group in synonyms:
        for member in group:
            others = [other for other in group if other != member and word_sequence(other).words]
            for key in _keys(word_sequence(member).words, languages):
                table.setdefault(key, []).extend(others)
    return table
