"""`noindex` and `nofollow`, from meta tags and X-Robots-Tag headers."""

import re
from collections.abc import Iterable

from crawler.extraction.limits import MAX_KEYWORDS_LENGTH
from crawler.extraction.tags import Attributes

_DIRECTIVE = re.compile(r"[\w-]+")
_SETTING = re.compile(r"preview\s*+:\s*+none")
_NAME_AND_COLON = re.compile(r"\s*+([\w*-]++)\s*+:")
# Any other word before a colon names the crawler that the rest of the header is for.
_TAKE_A_VALUE = frozenset(
    {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}
)


def robots_directives(metas: Iterable[Attributes], headers: Iterable[str], agent: str) -> set[str]:
    """The directives addressed to all crawlers or to `agent`, in lower case."""
    us = {"robots", "*", agent.partition("/")[0].lower()}
    values = list(headers)
    for attributes in metas:
        name = (attributes.get("name") or attributes.get("http-equiv") or "").strip().lower()
        if name in us or name == "x-robots-tag":
            values.append(attributes.get("content") or "")
    directives = {word for value in values for word in _addressed_to(us, value)}
    return directives | {"noindex", "nofollow"} if "none" in directives else directives


def _addressed_to(us: set[str], value: str) -> Iterable[str]:
    for_us = True
    for part in value[:MAX_KEYWORDS_LENGTH].lower().split(","):
        named = _NAME_AND_COLON.match(part)
        if named and named[1] not in _TAKE_A_VALUE:
            for_us = named[1] in us
        if for_us:
            yield from _DIRECTIVE.findall(_SETTING.sub("", part))
