"""The response headers that extraction reads."""

import re

from multidict import CIMultiDict, CIMultiDictProxy, MultiMapping

MAX_VALIDATOR_LENGTH = 1024

Headers = MultiMapping[str]  # names are case-insensitive
NO_HEADERS: Headers = CIMultiDictProxy(CIMultiDict())

_RESTRICTION = re.compile("noindex|nofollow|none", re.IGNORECASE)


def content_type(headers: Headers) -> str:
    """The last Content-Type header, which is the one that a browser uses."""
    return headers.getall("Content-Type", [""])[-1]


def has_robots_directive(headers: Headers) -> bool:
    """An X-Robots-Tag can change while the body does not, so a 304 cannot be trusted with one."""
    return any(map(_RESTRICTION.search, headers.getall("X-Robots-Tag", ())))


def validator(headers: Headers, name: str) -> str:
    """An ETag or Last-Modified value, if it can be sent back byte for byte."""
    if not (value := headers.get(name)):
        return ""
    usable = len(value) <= MAX_VALIDATOR_LENGTH and value.isascii() and value.isprintable()
    return value if usable and not has_robots_directive(headers) else ""
