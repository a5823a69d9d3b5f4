"""The Jinja environment and its filters. Output is escaped, and freed of control characters."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from searchapi.web import facets, navigation
from searchapi.web.facets import day
from webcore.plaintext import counted, printable

_WEB = re.compile(r"https?://", re.IGNORECASE)


def marked(text: str, matches: Sequence[tuple[int, int]]) -> Markup:
    """`text` escaped, with its matches in <mark>."""
    text = printable(text)  # keeps every position
    pieces, done = [], 0
    for start, end in sorted(matches):
        start = max(start, done)
        if start < end:
            pieces.append(Markup("{}<mark>{}</mark>").format(text[done:start], text[start:end]))
            done = end
    return Markup().join([*pieces, text[done:]])


def is_web(url: str) -> bool:
    """An imported graph may name its nodes anything, and only web addresses become links."""
    return bool(_WEB.match(url))


def short_url(url: str) -> str:
    return unquote(_WEB.sub("", url, count=1) if is_web(url) else url).removesuffix("/")


def score(value: float) -> str:
    """Three significant digits, never with an exponent."""
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:.{max(0, 2 - exponent)}f}"


def multiple(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×" if ratio >= 0.095 else "<0.1×"


def sentence(line: str) -> str:
    """A one-line message as a page shows it. A full stop would spoil a closing command."""
    return line[:1].upper() + line[1:]


def code_spans(text: str) -> Markup:
    """`text` escaped, with what stands between backticks in <code>."""
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if position % 2 else piece
        for position, piece in enumerate(text.split("`"))
    )


def type_of(schema: dict[str, Any]) -> str:
    """A JSON schema in short, such as `string[]`."""
    if "enum" in schema:
        return " | ".join(schema["enum"])
    if "anyOf" in schema:
        return " | ".join(map(type_of, schema["anyOf"]))
    if "prefixItems" in schema:
        return f"[{', '.join(map(type_of, schema['prefixItems']))}]"
    if "items" in schema:
        item = type_of(schema["items"])
        return f"({item})[]" if " | " in item else f"{item}[]"
    if "additionalProperties" in schema:
        return f"{{string: {type_of(schema['additionalProperties'])}}}"
    if "maximum" in schema:
        return f"{schema['minimum']} to {schema['maximum']:,}"
    return str(schema.get("format") or schema.get("type", "object"))


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


templates = Environment(
    loader=PackageLoader("searchapi.web"),
    autoescape=True,
    auto_reload=False,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals |= {"facets": facets, "navigation": navigation}
templates.tests["web"] = is_web
_FILTERS = (code_spans, counted, day, marked, multiple, score, sentence, short_url, type_of)
templates.filters |= {each.__name__: each for each in _FILTERS}
