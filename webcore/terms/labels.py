"""Keys by which a whole query is compared with a whole title, heading or link text."""

import re
import zlib

from webcore.terms.folding import fold

_NOISE = bytes(code for code in range(128) if not chr(code).isalnum() and chr(code) != "+")
_SECTION_NUMBER = re.compile(r"(?:[A-Z]\.)?\d{1,2}(?:\.\d+)*\.?\s+(?=\D)")
_TITLE_DIVIDER = re.compile(r"\s(?:[-–—|·•»>/]|::)\s|:\s|\|")
_SEPARATORS = bytes.maketrans(_NOISE, b" " * len(_NOISE))

NO_WORDS = 0  # the key of a text that has none


def label_keys(text: str, stop: frozenset[str]) -> tuple[int, int]:
    """A strict key and a loose one.

    The strict key overlooks case, accents, spacing, punctuation and numbering. The loose key also
    overlooks stop words, plurals and word order: `Office of Admissions` is `admission office`.
    """
    if numbered := _SECTION_NUMBER.match(text):
        text = text[numbered.end() :]
    folded = fold(text)
    encoded = folded.encode()
    strict = zlib.crc32(encoded.translate(None, _NOISE))
    if " " not in folded and "-" not in folded and not folded.isalpha():
        return strict, strict  # an identifier, whose parts have their order
    words = encoded.translate(_SEPARATORS).decode().split()
    words = [singular(word) if word[-1] == "s" else word for word in words if word not in stop]
    words.sort()
    return strict, zlib.crc32("".join(words).encode())


def title_keys(title: str, stop: frozenset[str]) -> set[int]:
    """The keys of a title such as `Admissions | Physics`, and of each of its parts."""
    parts = {title, *_TITLE_DIVIDER.split(title)}
    return {key for part in parts for key in label_keys(part, stop)}


# Regular English plurals help to order the matches, and never decide what matches.
_SHORTEST = 3


def singular(word: str) -> str:
    if word[-1] != "s" or len(word) <= _SHORTEST or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > _SHORTEST + 1:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word[:-1]


def plural_or_singular(word: str) -> str:
    """The plural of a singular, or the singular of a plural. Empty for what is neither."""
    if len(word) < _SHORTEST or not (word.isascii() and word.isalpha()):
        return ""
    if (one := singular(word)) != word:
        return one
    if word[-1] == "y" and word[-2] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
