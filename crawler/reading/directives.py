"""`noindex` and `nofollow`, from meta tags and X-Robots-Tag headers."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborNode

_WORD = re.compile(r"([\w*-]++)(\s*+:)?")
# Any other word before a colon names the crawler that the rest of the header is for.
_TAKE_A_VALUE = frozenset(
    {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}
)


def robots_directives(metas: Iterable[LexborNode], headers: Iterable[str], agent: str) -> set[str]:
    """The directives addressed to all crawlers or to `agent`, in lower case."""
    us = {"robots", "*", agent.partition("/")[0].lower()}
    values = list(headers)
    for meta in metas:
        attributes = meta.attrs
        name = (attributes.get("name") or attributes.get("http-equiv") or "").strip().lower()
        if name in us or name == "x-robots-tag":
            values.append(attributes.get("content") or "")
    directives = {word for value in values for word in _addressed_to(us, value)}
    return directives | {"noindex", "nofollow"} if "none" in directives else directives


def _addressed_to(us: set[str], value: str) -> Iterable[str]:
    for_us, is_value = True, False
    for word, colon in _WORD.findall(value.lower()):
        if colon and word not in _TAKE_A_VALUE and not word.isdigit():
            for_us = word in us
        elif for_us and not is_value:
            yield word
        is_value = bool(colon) and word in _TAKE_A_VALUE
