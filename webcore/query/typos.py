"""Chooses the correction of a misspelt word: a noisy-channel model over the index's own words.

A candidate's score grows with its number of pages and with its everyday use, and falls with the
cost of the edits that turn it into what was typed. Common slips cost less than others.
"""

import math
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from operator import itemgetter

from spellchecker import SpellChecker

from webcore.query.spellings import other_spellings
from webcore.terms.folding import fold

_DOUBLING, _TRANSPOSITION, _VOWEL, _SIMILAR_SOUND, _NEAR_KEY, _SUBSTITUTION = 3, 5, 5, 6, 8, 10
_OMITTED_VOWEL, _OMISSION, _ADDED_VOWEL, _ADDITION = 5, 6, 6, 8
_FIRST_LETTER = 4  # on top: people seldom get it wrong
_UNLISTED = 2  # for a candidate that is in no word list: a name, or another page's misspelling
_PER_LOG_PAGE, _PER_LOG_USE = 0.4, 0.3
_OTHER_FORM = 8  # the cost of taking the word as it stands, for one that finds other forms
_MAX_SLIP, _FAR_COMMONER = 6, 50
_MAX_COST, _COST_PER_LETTER = 6, 1.2  # of a correction

_VOWELS = frozenset("aeiouy")
_SOUNDS = [
    "cs",
    "ck",
    "cq",
    "kq",
    "sz",
    "cz",
    "fv",
    "mn",
    "dt",
    "bp",
    "gj",
    "st",
    "ct",
    "xs",
    "xc",
    "uw",
]
_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_SUBSTITUTIONS = {
    pair: cost
    for pairs, cost in (
        ([pair for row in _ROWS for pair in pairwise(row)], _NEAR_KEY),
        ([pair for rows in pairwise(_ROWS) for pair in zip(*rows, strict=False)], _NEAR_KEY),
        ([(a, b) for a, b in map(list, _SOUNDS)], _SIMILAR_SOUND),
        ([(a, b) for a in _VOWELS for b in _VOWELS], _VOWEL),
    )
    for a, b in pairs
    for pair in ((a, b), (b, a))
}


def usage(word: str, languages: tuple[str, ...]) -> int:
    """How common the word is in everyday use; 0 if it is in no word list of these languages."""
    spellings = (word, *other_spellings(word))
    return max((_word_list(each).get(s, 0) for each in languages for s in spellings), default=0)


def load_word_lists(languages: tuple[str, ...]) -> None:
    """Takes about half a second for each language, the first time."""
    for language in languages:
        _word_list(language)


@cache
def _word_list(language: str) -> dict[str, int]:
    if language not in SpellChecker.languages():
        return {}
    counts = SpellChecker(language).word_frequency.items()
    return {fold(word): count for word, count in sorted(counts, key=itemgetter(1))}


def corrections(
    word: str, pages: Mapping[str, int], matches: int, languages: tuple[str, ...], eager: bool
) -> dict[str, float]:
    """The plausible corrections of a word that no page spells so, with their scores, best first.

    `pages` counts the pages of each candidate, and `matches` those that the word finds in some
    other form. Unless `eager`, a word of the dictionary gives way only to a far commoner one that
    is one small slip away.
    """
    if matches and any(word == "".join(filter(str.isalnum, each)) for each in pages):
        return {}  # `wifi`, for `wi-fi`
    own_usage = 0 if eager else usage(word, languages)
    most = _MAX_SLIP if own_usage else _MAX_COST + _COST_PER_LETTER * len(word)
    least = _PER_LOG_PAGE * math.log(matches) - _OTHER_FORM if matches else -math.inf
    scores = {}
    for candidate, count in pages.items():
        used = usage(candidate, languages)
        if used < _FAR_COMMONER * own_usage or (matches and not used):
            continue
        if (cost := edit_cost(word, candidate)) <= most:
            score = _PER_LOG_PAGE * math.log(count) - cost
            if score > least:
                scores[candidate] = score + (_PER_LOG_USE * math.log(used) if used else -_UNLISTED)
    return dict(sorted(scores.items(), key=lambda each: (-each[1], each[0])))


def edit_cost(typed: str, meant: str) -> float:
    """A weighted edit distance, with transpositions."""
    added = _slip_costs(typed, _ADDED_VOWEL, _ADDITION)
    omitted = _slip_costs(meant, _OMITTED_VOWEL, _OMISSION)
    before: list[int] = []
    previous = [0]
    for cost in omitted:
        previous.append(previous[-1] + cost)
    for i, letter in enumerate(typed):
        row = [previous[0] + added[i]]
        for j, other in enumerate(meant):
            change = 0 if letter == other else _SUBSTITUTIONS.get((letter, other), _SUBSTITUTION)
            best = min(previous[j] + change, previous[j + 1] + added[i], row[j] + omitted[j])
            if i and j and letter == meant[j - 1] and typed[i - 1] == other:
                best = min(best, before[j - 1] + _TRANSPOSITION)
            row.append(best)
        before, previous = previous, row
    return previous[-1] + _FIRST_LETTER * (typed[0] != meant[0] and typed[:2] != meant[1::-1])


def _slip_costs(word: str, vowel: int, consonant: int) -> list[int]:
    """What it costs to add or omit each letter."""
    return [
        _DOUBLING if letter == before else vowel if letter in _VOWELS else consonant
        for before, letter in pairwise(" " + word)
    ]
