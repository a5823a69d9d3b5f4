"""Words, and the terms under which they are indexed.

A term is a word, or a pair of neighbouring words with what joins them: `os.path.join` has the
terms `os`, `os.path`, `path`, `path.join` and `join`. In scripts written without spaces each
character is a word, joined to the next by nothing, so that any substring is a run of pairs.

Auxiliary terms are those that only the forgiving match sees, such as stop words. Each begins with
a control character, which keeps them out of the exact match, its prefixes and its suggestions.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from xxhash import xxh3_64_intdigest

from webcore.terms.folding import fold, transliterate_umlauts
from webcore.terms.function_words import FUNCTION_WORDS
from webcore.terms.smart import SMART

AUXILIARY = "\x01"

# Thai, Lao, Burmese, Khmer, kana, Han, and Hangul, whose particles cling to their nouns.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
)
_LETTER = f"[^\\x00-/:-`{{-\\x7f{UNSPACED}]"
_WORD = re.compile(
    rf"""(
        [a-z] (?: \+\+ | \#(?![a-z]) )
      | {_LETTER}+ (?: '(?:t|ll|ve|re|d|m) (?!{_LETTER}) )?
      | [^\x00-\x7f]
    )""",
    re.VERBOSE,
)
_JOINERS = frozenset([*".-_@/:&+'", "::", "://", "__", "._", ".__", "_.", "__."])
_SPACE_BEFORE_NUMBER = re.compile(r" (?=\d)(?<=[^\W\d_] )")
_BREAKS = b'!"$%()*,;<=>?[\\]^`{|}~'  # neither in a word nor between the parts of a compound
_EDGES = b"#&'+-./:@_"  # the rest of ASCII's punctuation
_PLAINER = bytes.maketrans(_BREAKS, b" " * len(_BREAKS))

# A course or room number, in its three spellings.
CODE = re.compile(r"([a-z]{1,8})[- ]?([0-9]{1,5}[a-z]?)")
is_letter = re.compile(_LETTER).match


def chunks(text: str) -> list[bytes]:
    """Cut `text` where no term can cross, so that each distinct piece need be read only once."""
    data = _SPACE_BEFORE_NUMBER.sub("\xa0", text).encode(errors="replace")
    return data.translate(_PLAINER).replace(b". ", b" ").split()


def split_words(folded: str) -> tuple[list[str], list[str]]:
    """The words, and what stands before each of them and after the last."""
    pieces = _WORD.split(folded)
    return pieces[1::2], pieces[::2]


def joins(left: str, between: str, right: str) -> bool:
    """Whether two neighbouring words are parts of one compound."""
    return between in _JOINERS if between else bool(is_letter(left)) == bool(is_letter(right))


def term_key(term: str) -> int:
    """64 bits that stand for a term on every machine."""
    return xxh3_64_intdigest(term.encode(errors="replace"))


@lru_cache(maxsize=8)
def stop_list(words: tuple[str, ...] | None) -> frozenset[str]:
    """`words`, folded; for None, the SMART list."""
    return SMART if words is None else frozenset(fold(word).strip() for word in words)


def plain_words(pieces: Iterable[bytes], stop: frozenset[str]) -> list[str]:
    """For each chunk its only term if it is one ordinary word, and otherwise the empty string.

    Most chunks are. It is a quick way to what `read_chunk` would give for them.
    """
    cores = [piece.strip(_EDGES) for piece in pieces]
    words = [core.decode().lower() if core.isalnum() and len(core) > 1 else "" for core in cores]
    special = stop | FUNCTION_WORDS
    return ["" if word in special else word for word in words]


def read_chunk(chunk: bytes, stop: frozenset[str]) -> tuple[int, list[tuple[int, str]]]:
    """The number of words in a chunk, and its terms with their positions."""
    text = chunk.decode()
    words, gaps = split_words(fold(text))
    terms = list(enumerate(words))
    for position in range(len(words) - 1):
        left, between, right = words[position], gaps[position + 1], words[position + 1]
        pair = left + between + right
        joined = CODE.fullmatch(pair) if between == " " else joins(left, between, right)
        if joined:
            terms.append((position, pair))
    terms = [(n, AUXILIARY + term if term in stop else term) for n, term in terms]
    # `IT` and `WHO` are not the words that they fold to.
    if not (text.islower() or FUNCTION_WORDS.isdisjoint(words)):
        acronyms = ((n, word.upper()) for n, word in enumerate(words) if word in FUNCTION_WORDS)
        terms += [(n, AUXILIARY + each) for n, each in acronyms if each[1:] and each in text]
    if not text.isascii() and (spelt_out := transliterate_umlauts(text)) != text:
        others = enumerate(zip(words, split_words(fold(spelt_out))[0], strict=False))
        terms += [(n, AUXILIARY + other) for n, (word, other) in others if other != word]
    return len(words), terms


def visible_term(term: str, stop: frozenset[str]) -> str:
    """The term under which a word or pair of a page's visible text is indexed."""
    return AUXILIARY + term if term in stop else term
