"""One spelling for case, accents, width and typography.

In folded text, every character outside ASCII belongs to a word.
"""

import re
import unicodedata
from collections.abc import Sequence

# Marks that writers leave out at will: Latin, Greek and Cyrillic accents, Hebrew and Arabic
# vowel points, and variation selectors. The marks of other scripts spell the word, and stay.
_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670"
    "\U000e0100-\U000e01ef]"
)
# What Unicode does not decompose.
_RESPELLINGS = {
    **dict(zip("øłđðħŧı", "olddhti", strict=True)),
    **dict(zip("æœþ\u200b", ("ae", "oe", "th", " "), strict=True)),
    **dict.fromkeys("‘’ʼʻ′´", "'"),
    **dict.fromkeys("‐‑‒–−", "-"),
}
_UMLAUTS = str.maketrans(dict(zip("äöüåøÄÖÜÅØ", ["ae", "oe", "ue", "aa", "oe"] * 2, strict=True)))


def _fold_character(character: str) -> str:
    if character in _RESPELLINGS:
        return _RESPELLINGS[character]
    category = unicodedata.category(character)
    if category == "Cf":  # soft hyphens, joiners and the like are invisible
        return ""
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    if category[0] not in "LMN":
        return plain if plain.isascii() and len(plain) == 1 and not plain.isalnum() else " "
    if category == "No" and unicodedata.decomposition(character).startswith("<super>"):
        return " " + plain  # a footnote's number is no part of the word before it
    plain = _OPTIONAL_MARKS.sub("", plain)
    if plain == character:
        return plain
    return unicodedata.normalize("NFC", "".join(map(_fold_character, plain)))


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold_character(chr(code))
        return folded


_FOLDS = _Folds()
_ASCII = bytes(range(128))
_FEW = 8


def _fold_each(text: str) -> tuple[str, bool]:
    """Also whether every character has kept its place. Most text is nearly all ASCII."""
    others = set(
        text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
    )
    if len(others) > _FEW:
        return text.translate(_FOLDS), all(len(_FOLDS[ord(each)]) == 1 for each in others)
    in_place = True
    for each in others:
        folded = _FOLDS[ord(each)]
        text = text.replace(each, folded)
        in_place &= len(folded) == 1
    return text.encode().lower().decode(), in_place


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _fold_each(unicodedata.normalize("NFC", text))[0])


def transliterate_umlauts(text: str) -> str:
    """The spelling used on a keyboard without them: `Müller` is `Mueller`."""
    return unicodedata.normalize("NFC", text).translate(_UMLAUTS)


def fold_with_origins(text: str) -> tuple[str, Sequence[int]]:
    """Fold composed text. Also gives the place in `text` of each folded character, and the end."""
    folded, in_place = (text.lower(), True) if text.isascii() else _fold_each(text)
    if in_place:
        return folded, range(len(text) + 1)
    pieces = map(_FOLDS.__getitem__, map(ord, text))
    return folded, [*(place for place, piece in enumerate(pieces) for _ in piece), len(text)]
