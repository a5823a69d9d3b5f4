"""Redirect targets: from a Location header, a Refresh header or meta tag, or a script."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from urllib.parse import quote

import stringzilla
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.links import HrefResolver
from crawler.extraction.scripts import script_targets
from crawler.extraction.tags import Attributes, without_block_breaks
from webcore.urls import canonical

MAX_DELAY = 10.0  # seconds; after a longer one the target is an ordinary link
MAX_CLIENT_REDIRECTS = 1000  # targets of one page's scripts, and of its refreshes, that are kept

_ESCAPED_BYTES = re.compile("[\udc80-\udcff]+")
_REFRESH = re.compile(
    r"\s*+(?=[\d.])(\d*+)[\d.]*+(?:\Z|(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*))",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_MAY_NAVIGATE = re.compile(rb"location\s*+(?:\.\s*+\w++\s*+|\[[^\]]{1,20}\]\s*+)?[=(]\s*+[\\\"'`&]")
_SCRIPT_TYPE = re.compile(r"|module|(?:text|application)/(?:x-)?(?:java|ecma|j)script[\d.]*")
_HANDLERS = ("onload", "onclick", "ondblclick", "onchange", "onsubmit", "onmousedown", "onmouseup")
_WITH_HANDLERS = ",".join([*(f"[{name}]" for name in _HANDLERS), 'a[href^="javascript:" i]'])


@dataclass(frozen=True, slots=True)
class ClientRedirect:
    """A URL that a refresh or a script can send the browser to."""

    target: str
    kind: str  # "refresh" or "script"
    delay: float  # seconds; infinite if it takes a condition or the user


def location_target(raw: bytes, base: str) -> str | None:
    """The URL in a Location header. Bytes outside ASCII are requested as they came."""
    return canonical(_percent_encoded(raw.decode("ascii", "surrogateescape")), base)


def soonest(url: str, candidates: Iterable[ClientRedirect]) -> ClientRedirect | None:
    """The redirect that fires first, if any does within MAX_DELAY. Ties go to the first listed."""
    prompt = [each for each in candidates if each.delay <= MAX_DELAY and each.target != url]
    return min(prompt, key=lambda each: each.delay, default=None)


def client_redirects(
    url: str, refresh: str, tree: LexborHTMLParser, metas: list[Attributes], resolver: HrefResolver
) -> list[ClientRedirect]:
    """Scripts come first: they run while the page loads, and a refresh waits until it has."""
    found: list[ClientRedirect] = []
    if _may_navigate(tree.raw_html):
        found += islice(_by_script(tree, resolver), MAX_CLIENT_REDIRECTS)
    if refresh:
        found += _by_refresh(_percent_encoded(refresh), HrefResolver(url, None, "utf-8"))
    if metas:
        found += islice(_by_meta(metas, resolver), MAX_CLIENT_REDIRECTS)
    return found


def _percent_encoded(header: str) -> str:
    """Percent-encode the undecodable bytes of a header, which come as surrogate escapes."""
    return _ESCAPED_BYTES.sub(lambda found: quote(found[0], errors="surrogateescape"), header)


def _by_meta(metas: Iterable[Attributes], resolver: HrefResolver) -> Iterator[ClientRedirect]:
    for meta in metas:
        if (meta.get("http-equiv") or "").strip().lower() == "refresh":
            yield from _by_refresh(meta.get("content") or "", resolver)


def _by_refresh(content: str, resolver: HrefResolver) -> Iterator[ClientRedirect]:
    found = _REFRESH.match(content)
    if not found or not found[2]:
        return
    href = found[2]
    if href[0] in "'\"":
        href = href[1:].partition(href[0])[0]
    if target := resolver.resolve(href):
        yield ClientRedirect(target, "refresh", float(found[1] or 0))


def _may_navigate(source: bytes) -> bool:
    place = -1  # looking for the word is many times quicker than the pattern's own search
    while (place := stringzilla.find(source, b"location", place + 1)) >= 0:
        if _MAY_NAVIGATE.match(source, place):
            return True
    return False


def _by_script(tree: LexborHTMLParser, resolver: HrefResolver) -> Iterator[ClientRedirect]:
    automatic = [script.text() for script in tree.css("script:not([src])") if runs(script)]
    on_demand = []
    for element in {node.mem_id: node for node in tree.css(_WITH_HANDLERS)}.values():
        for name, code in element.attributes.items():
            if name == "onload" and element.tag in ("body", "frameset"):
                automatic.append(code or "")
            elif name in _HANDLERS or (name == "href" and element.tag == "a"):
                on_demand.append(code or "")
    for href, delay in script_targets(map(without_block_breaks, automatic), on_demand):
        if href.strip() and href[0] != "#" and (target := resolver.resolve(href)):
            yield ClientRedirect(target, "script", delay)


def runs(script: LexborNode) -> bool:
    """Whether a browser runs this `script` element, which may hold data instead."""
    attributes = script.attributes
    kind = (attributes.get("type") or "").partition(";")[0].strip().lower()
    return _SCRIPT_TYPE.fullmatch(kind) is not None and "nomodule" not in attributes
