"""Stems, by which the forgiving match finds the other forms of a word.

A stem is the Snowball stem, in a page's language, of the word without inner punctuation and with
one spelling for letters and digits that scripts write in several ways.
"""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np
import Stemmer

from webcore.arrays import Array
from webcore.terms.tokeniser import UNSPACED

DEFAULT_LANGUAGE = "en"  # of a page that declares none

_ALIASES = {"": DEFAULT_LANGUAGE, "nb": "no", "nn": "no"}
_PART = rf"[^\x00-/:-`{{-\x7f{UNSPACED}]{{1,40}}"
# A word or a joined pair, such as `wi-fi`, `ph.d` or `cs 455`, but no plain number.
has_stem = re.compile(rf"(?![0-9.' -]+$){_PART}(?:[-.' ]{_PART})?").fullmatch
_PUNCTUATION = re.compile(r"[-.' ]")
_PERSO_ARABIC = dict(zip("یىےکڪہھۀةٱ", "يييككهههها", strict=True))
_SHORT_I = re.compile("(?<=[аеиоуыэюя])и$")  # folding took the breve that Russian endings have
_SPREAD = 0x9E3779B97F4A7C15  # an odd number whose multiples fill 64 bits evenly


def stemmer_language(tag: str) -> str:
    return _ALIASES.get(tag, tag)


def stems(words: Iterable[str], language: str) -> list[str]:
    plain = [word if word.isalnum() and word.isascii() else _normalised(word) for word in words]
    try:
        # A stemmer is not thread-safe, and is cheap to make.
        stemmed: list[str] = Stemmer.Stemmer(language, 0).stemWords(plain)
    except KeyError:  # Snowball has none for this language
        return plain
    return stemmed


@lru_cache(1 << 14)
def stem(word: str, language: str) -> str:
    return stems([word], language)[0]


def stem_keys(stemmed: Iterable[str], language: str) -> Array:
    seed = zlib.crc32(language.encode())
    return np.fromiter((zlib.crc32(each.encode(), seed) for each in stemmed), np.uint32)


def stem_key(stemmed: str, language: str) -> int:
    """32 bits. Two stems may share a key."""
    return zlib.crc32(stemmed.encode(), zlib.crc32(language.encode()))


def filter_key(key: int) -> int:
    """A stem's key, widened for a Bloom filter."""
    return key * _SPREAD & (1 << 64) - 1


def filter_keys(keys: Array) -> Array:
    widened: Array = keys.astype(np.uint64) * np.uint64(_SPREAD)
    return widened


def _normalised(word: str) -> str:
    word = _PUNCTUATION.sub("", word)
    return word if word.isascii() else _SHORT_I.sub("й", word.translate(_script_variants()))


@cache
def _script_variants() -> dict[int, str]:
    characters = map(chr, range(128, 0xFFFF))
    digits = {each: str(unicodedata.decimal(each)) for each in characters if each.isdecimal()}
    return {ord(each): plain for each, plain in (digits | _PERSO_ARABIC).items()}
