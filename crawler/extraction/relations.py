"""A page's typed links: `rel=canonical`, `rel=next`, `hreflang`, and the feeds it announces."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.limits import MAX_KEYWORDS_LENGTH
from crawler.extraction.links import HrefResolver
from crawler.extraction.tags import Tags
from webcore.records import Links

MAX_RELATIONS = 500  # of one page
MAX_FEEDS = 10

_FEEDS = 'link[rel~=alternate i][href]:is([type*="rss+xml" i], [type*="atom+xml" i])'

_TYPED = {
    "link[rel~=canonical i]": b" canonical ",
    "[rel~=next i]:is(link, a):not([hreflang])": b" next ",
    "[hreflang]:is(link, a)": b" hreflang ",
    # WordPress writes no `rel` on its pagers.
    "a.next.page-numbers": b" page-numbers ",
    ".nav-links > a.next": b" nav-links ",
}
CLUES = tuple(_TYPED.values())
_HEADER_LINK = re.compile(r'<([^<>]*+)>((?:[^",<]++|"[^"]*+")*+)')
_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"([^"]*+)"|([^\s;]*+))')


class Relations(NamedTuple):
    canonical: str = ""
    next: tuple[str, ...] = ()
    translations: tuple[str, ...] = ()


class _TypedLink(NamedTuple):
    target: str | None
    rel: list[str]
    has_language: bool


def read_relations(
    url: str,
    tree: LexborHTMLParser,
    tags: Tags,
    link_headers: Iterable[str],
    resolver: HrefResolver,
) -> Relations:
    """A page that names two canonical URLs has none."""
    elements = tree.css(selector) if (selector := tags.selector(_TYPED)) else []
    every = chain(_in_headers(url, link_headers), _in_markup(elements, resolver))
    found: dict[str, dict[str, None]] = {"canonical": {}, "next": {}, "hreflang": {}}
    for target, rel, has_language in islice(every, MAX_RELATIONS):
        for name in (*rel, *["hreflang"] * has_language):
            if target and name in found and (name == "canonical" or target != url):
                found[name][target] = None
    canonical, *others = map(tuple, found.values())
    return Relations(canonical[0] if len(canonical) == 1 else "", *others)


def with_relations(links: Links, relations: Relations, follow: bool) -> Links:
    """`links` with the next pages and the translations, unless they are `nofollow`."""
    if not relations.next and not relations.translations:
        return links
    unfollowed = set(links.unfollowed)
    following = [url for url in relations.next if follow and url not in unfollowed]
    translations = [url for url in relations.translations if follow and url not in unfollowed]
    if not following and not translations:
        return links
    known = set(links.urls)
    new = [url for url in dict.fromkeys(following + translations) if url not in known]
    urls, anchors = links.urls + new, links.anchors + [""] * len(new)
    return replace(links, urls=urls, anchors=anchors, next=following, translations=translations)


def with_feeds(links: Links, tree: LexborHTMLParser, resolver: HrefResolver) -> Links:
    hrefs = (element.attributes["href"] for element in tree.css(_FEEDS)[:MAX_RELATIONS])
    feeds = dict.fromkeys(filter(None, map(resolver.resolve, filter(None, hrefs))))
    return replace(links, feeds=list(feeds)[:MAX_FEEDS]) if feeds else links


def _in_markup(elements: list[LexborNode], resolver: HrefResolver) -> Iterator[_TypedLink]:
    for element in elements:
        attributes = element.attributes
        if href := attributes.get("href"):
            rel = _words(attributes.get("rel") or "")
            if element.tag == "a":
                rel = [word for word in rel if word != "canonical"]
                rel += ["next"] * ("next" in _words(attributes.get("class") or ""))
            is_translation = "hreflang" in attributes and (element.tag == "a" or "alternate" in rel)
            is_page = "html" in (attributes.get("type") or "html").lower()
            yield _TypedLink(resolver.resolve(href), rel, is_translation and is_page)


def _in_headers(url: str, values: Iterable[str]) -> Iterator[_TypedLink]:
    for value in values:
        for href, rest in _HEADER_LINK.findall(value):
            named = {
                name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(rest)
            }
            target = HrefResolver(url, None, "utf-8").resolve(href)
            yield _TypedLink(target, _words(named.get("rel", "")), "hreflang" in named)


def _words(value: str) -> list[str]:
    return value[:MAX_KEYWORDS_LENGTH].lower().split()
