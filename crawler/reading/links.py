"""A page's links: where each leads, what it says, and whether it may be followed."""

import re
from collections.abc import Iterable
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawler.reading.limits import MAX_LINK_CHARACTERS, MAX_LINKS, LimitExceeded
from crawler.reading.tags import without_block_breaks
from crawler.reading.text import collapse
from webcore.records import Links
from webcore.urls import canonical

MAX_ANCHOR_LENGTH = 200

_CACHED = 1 << 15  # entries of each cache; most links repeat from page to page
_LONGEST_CACHED = 400
_UNFOLLOWED = frozenset({"nofollow", "ugc", "sponsored"})
# An href without a path names the base itself, and not something in the base's folder.
_PATHLESS = re.compile(r"[\x00-\x20]*+(?:https?:)?(?:[?#]|[\x00-\x20]*+\Z)", re.IGNORECASE)
_IGNORED_IN_URLS = re.compile("[\t\n\r]")
_FOREIGN_BASE = re.compile(r"\s*(?!https?:|data:|javascript:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class Resolver:
    """Turns the hrefs of one page into canonical URLs."""

    def __init__(self, url: str, base_href: str | None, encoding: str) -> None:
        self.base: str | None = url
        if base_href is not None and _FOREIGN_BASE.match(base_href):
            self.base = None  # such as file:, under which only absolute links work
        elif base_href is not None:
            self.base = canonical(without_block_breaks(base_href), url, encoding) or url
        self._folder = self.base and self.base.partition("?")[0].rpartition("/")[0] + "/"
        self._encoding = encoding
        self._cached_up_to = _LONGEST_CACHED - len(self._folder or "")

    def resolve(self, href: str) -> str | None:
        if "#" in href:
            if href[0] == "#":
                return self.base
            href = href[: href.index("#") + 1]
        if len(href) < self._cached_up_to:
            url = _resolve_in_folder(href, self._folder, self._encoding)
            if url != "":
                return url
        return canonical(without_block_breaks(href), self.base, self._encoding)


@lru_cache(_CACHED)
def _resolve_in_folder(href: str, folder: str | None, encoding: str) -> str | None:
    """Empty if the answer differs between the pages of the folder."""
    if _PATHLESS.match(_IGNORED_IN_URLS.sub("", href)):
        return ""
    return canonical(without_block_breaks(href), folder, encoding)


def read_links(
    url: str, elements: list[LexborNode], others: Iterable[str], resolver: Resolver, follow: bool
) -> Links:
    """The links of `a`, `area` and frame `elements`, and the URLs in `others`, less `url` itself."""
    if len(elements) > MAX_LINKS:
        raise LimitExceeded(f"more than {MAX_LINKS:,} links")
    allowance = MAX_LINK_CHARACTERS - len(elements) * len(resolver.base or "")
    _check(allowance)
    pairs: dict[tuple[str, str], None] = {}
    unfollowed: dict[str, None] = {}
    resolve = resolver.resolve
    for element in elements:
        attributes = element.attrs
        href = attributes.get("href")
        if href is None and (href := _other_address(element)) is None:
            continue
        target = resolve(href)
        if target is None or target == url:
            continue
        if "rel" in attributes and _is_unfollowed(attributes.get("rel") or ""):
            unfollowed[target] = None
            continue
        text = element.text_lexbor()
        if len(text) < _LONGEST_CACHED:
            anchor = _cached_anchor(text)
        else:
            allowance -= len(text)  # links inside links repeat their text
            _check(allowance)
            anchor = _anchor(text)
        pairs[target, anchor or _label(element)] = None
    pairs.update({(target, ""): None for target in others if target != url})
    urls = [target for target, _ in pairs]
    if not follow:
        return Links(unfollowed=list(dict.fromkeys([*urls, *unfollowed])))
    followed = set(urls) if unfollowed else ()
    return Links(
        urls,
        [anchor for _, anchor in pairs],
        [target for target in unfollowed if target not in followed],
    )


def _check(allowance: int) -> None:
    if allowance < 0:
        raise LimitExceeded(f"its links hold more than {MAX_LINK_CHARACTERS:,} characters")


def _other_address(element: LexborNode) -> str | None:
    attributes = element.attrs
    if element.tag in ("frame", "iframe"):
        source = attributes.get("src")
        return source if source and source.strip() and "srcdoc" not in attributes else None
    return "" if "href" in attributes else attributes.get("xlink:href")


def _is_unfollowed(rel: str) -> bool:
    return not _UNFOLLOWED.isdisjoint(rel.lower().replace(",", " ").split())


def _anchor(text: str) -> str:
    return collapse(text)[:MAX_ANCHOR_LENGTH].rstrip()


_cached_anchor = lru_cache(_CACHED)(_anchor)


def _label(element: LexborNode) -> str:
    """What stands in for the text of a link that has none."""
    images = [image.attrs.get("alt") or "" for image in element.css("img,area")]
    attributes = element.attrs
    return _anchor(" ".join(images)) or _anchor(
        attributes.get("aria-label") or attributes.get("title") or ""
    )
