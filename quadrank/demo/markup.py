"""Small pieces of HTML. Parameters named `html` are markup; all others are text."""

import re
from collections.abc import Iterable
from html import escape

_SMALL_WORDS = frozenset({"and", "in", "of"})


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def title_case(name: str) -> str:
    return " ".join(w if w in _SMALL_WORDS else w[0].upper() + w[1:] for w in name.split())


def link(href: str, label: str) -> str:
    return f'<a href="{escape(href)}">{escape(label)}</a>'


def paragraph(*html: str) -> str:
    return f"<p>{' '.join(html)}</p>\n"


def section(heading: str, *html: str) -> str:
    return f"<h2>{escape(heading)}</h2>\n{''.join(html)}"


def bullets(html: Iterable[str]) -> str:
    return "<ul>\n" + "".join(f"<li>{item}</li>\n" for item in html) + "</ul>\n"


def document(title: str, colour: str, body_html: str, head_html: str = "") -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
{head_html}<style>
body {{ margin: 0; font: 17px/1.6 system-ui, sans-serif; color: #222; background: #fdfcfa }}
header, main, footer {{ padding: 1.2rem max(1.2rem, 50% - 23rem) }}
header {{ background: {colour}; color: #fff }}
header a {{ color: #fff; margin-right: 1.1rem; text-decoration: none; display: inline-block }}
header > a {{ font: 600 1.5rem/1.8 Georgia, serif }}
h1, h2 {{ font-family: Georgia, serif; line-height: 1.25 }}
a {{ color: {colour} }}
footer {{ border-top: 1px solid #ddd; color: #555; font-size: .9rem }}
</style>
</head>
<body>
{body_html}</body>
</html>
"""
