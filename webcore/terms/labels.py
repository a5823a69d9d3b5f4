"""Keys by which a whole query is compared with a whole title, heading or link text."""

import re
import zlib

from webcore.terms.folding import fold

_NOISE = bytes(code for code in range(128) if not chr(code).isalnum() and chr(code) != "+")
_SECTION_NUMBER = re.compile(r"(?:[A-Z]\.)?\d[\d.]*\s+(?=\D)")
_TITLE_DIVIDER = re.compile(r"\s(?:[-–—|·»]|::)\s|:\s")


def label_key(text: str) -> int:
    """Equal for texts that differ only in case, accents, spacing, punctuation or numbering."""
    if numbered := _SECTION_NUMBER.match(text):
        text = text[numbered.end() :]
    return zlib.crc32(fold(text).encode().translate(None, _NOISE))


def title_keys(title: str) -> set[int]:
    """The keys of a title such as `Admissions | Physics`, and of each of its parts."""
    return {label_key(title), *map(label_key, _TITLE_DIVIDER.split(title))}
