"""How values are worded on the pages. These are the templates' filters."""

import re
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import unquote

from markupsafe import Markup

from webcore.plaintext import printable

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


def day(moment: str) -> str:
    date = datetime.fromisoformat(moment)
    return f"{date.day} {date:%B %Y}"


def sentence(line: str) -> str:
    """A one-line message as a page shows it. A full stop would spoil a closing command."""
    return line[:1].upper() + line[1:]


def code_spans(text: str) -> Markup:
    """`text` escaped, with what stands between backticks in <code>."""
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if position % 2 else piece
        for position, piece in enumerate(text.split("`"))
    )
