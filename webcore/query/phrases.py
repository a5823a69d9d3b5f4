"""Turns the words of a query into phrases of index terms."""

from typing import NamedTuple

from webcore.query.tree import Phrase
from webcore.terms.folding import fold
from webcore.terms.tokeniser import CODE, joins, split_words


class WordSequence(NamedTuple):
    """Folded words, and what joins each to the next: None where nothing does."""

    words: list[str]
    joiners: list[str | None]
    starred: bool = False  # the last word is only the beginning of one

    def text(self) -> str:
        joiners = [" " if each is None else each for each in self.joiners]
        return "".join(map(str.__add__, self.words, [*joiners, ""]))

    def compounds(self) -> list["WordSequence"]:
        """The runs of joined words."""
        if None not in self.joiners:
            return [self] if self.words else []
        ends = [place + 1 for place, joiner in enumerate([*self.joiners, None]) if joiner is None]
        return [
            WordSequence(self.words[a:b], self.joiners[a : b - 1], self.starred and b == ends[-1])
            for a, b in zip([0, *ends], ends, strict=False)
        ]


def word_sequence(text: str) -> WordSequence:
    words, gaps = split_words(fold(text))
    joiners = [
        between if joins(left, between, right) else None
        for left, between, right in zip(words, gaps[1:], words[1:], strict=False)
    ]
    return WordSequence(words, joiners, bool(words) and gaps[-1].startswith("*"))


def phrase_of(sequence: WordSequence, stop: frozenset[str]) -> Phrase | None:
    """The phrase of these words, or None if all are stop words.

    Between other words, each leaves a gap of its size.
    Joined words are looked up as pairs, which also finds those that are stop words. Writers
    differ on hyphens, so one between searchable words is as good as a space.
    """
    words, joiners, starred = sequence
    last = len(words) - 1
    kept = [n for n, word in enumerate(words) if word not in stop or (starred and n == last)]
    terms: dict[int, str] = {}
    marks: list[str] = []
    paired = False  # the word is the second of a pair
    for place, (word, joiner) in enumerate(zip(words, [*joiners, None], strict=False)):
        if joiner == "-" and kept and kept[0] <= place < kept[-1]:
            joiner = None
        pair = "" if joiner is None else word + joiner + words[place + 1]
        if pair in stop and not (starred and place + 1 == last):
            pair = ""
        if pair:
            terms[place] = pair
            marks.append(marks.pop() + pair[len(word) :] if paired else pair)
        elif not paired and place in kept:
            terms[place] = word
            marks.append(word)
        paired = bool(pair)
    if not terms:
        return None
    first = min(terms)
    return Phrase(tuple(terms.values()), tuple(n - first for n in terms), starred, tuple(marks))


def code_spellings(text: str) -> list[Phrase]:
    """`cs455`, `cs-455` and `cs 455`, if `text` is one of them."""
    code = CODE.fullmatch(text)
    spellings = [between.join(code.groups()) for between in ("", "-", " ")] if code else []
    return [Phrase((each,), highlights=(each,)) for each in spellings]
