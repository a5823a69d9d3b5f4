"""XHTML respelled as HTML, so that one parser and one set of limits serve both.

An XML parser would give up at the first error or undeclared entity, and real pages have both.
"""

import html
import re

from crawler.extraction.scripts import MAX_SCRIPT_LENGTH
from crawler.extraction.tags import ATTRIBUTES, COMMENT, TAG_NAME, VOID, check_tag_count

_CDATA = rb"<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
_MARKUP = re.compile(
    rb"%s|%s|<\?.*?(?:\?>|\Z)|<!DOCTYPE[^>\[]*+(?:\[.*?(?:\]\s*+>|\Z)|>?)"
    rb"|<script(?P<script>(?=[\s>])%s)(?<!/)>(?P<code>.*?)(?:</script\s*+>|\Z)"
    rb"|<(?P<slash>/?)(?P<name>%s)(?P<attributes>%s)>?"
    % (COMMENT, _CDATA, ATTRIBUTES, TAG_NAME, ATTRIBUTES),
    re.DOTALL,
)
_CODE = re.compile(rb"%s|&#?\w{1,8};" % _CDATA, re.DOTALL)
_PREFIX = re.compile(rb"""xmlns:(\w++)\s*+=\s*+["']http://www\.w3\.org/1999/xhtml["']""")


def as_html(source: bytes) -> bytes:
    """Close self-closed elements, open CDATA sections, and drop the XHTML namespace's prefix."""
    check_tag_count(source)
    declared = _PREFIX.search(source)
    prefix = declared[1] + b":" if declared else b""

    def respell(found: re.Match[bytes]) -> bytes:
        if found["cdata"]:
            return found["cdata"].replace(b"&", b"&amp;").replace(b"<", b"&lt;")
        if found["code"] is not None:
            code = found["code"] if len(found["code"]) <= MAX_SCRIPT_LENGTH else b""
            return b"<script%s>%s</script>" % (found["script"], _CODE.sub(_literal, code))
        if found["name"] is None:
            return b""
        name, attributes = found["name"].removeprefix(prefix), found["attributes"]
        if attributes.endswith(b"/") and name.lower().decode() not in VOID:
            return b"<%s%s></%s>" % (name, attributes[:-1], name)
        return b"<%s%s%s>" % (found["slash"], name, attributes)

    return _MARKUP.sub(respell, source)


def _literal(found: re.Match[bytes]) -> bytes:
    if found["cdata"] is not None:
        return found["cdata"]
    return html.unescape(found[0].decode()).encode()
