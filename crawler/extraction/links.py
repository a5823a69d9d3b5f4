"""Link extraction: the canonical target, the anchor text and the nofollow status of each link."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from crawler.extraction.limits import (
    MAX_BASE_LENGTH,
    MAX_HREF_LENGTH,
    MAX_KEYWORDS_LENGTH,
    MAX_LINK_CHARACTERS,
    MAX_LINKS,
    LimitExceeded,
)
from crawler.extraction.tags import without_block_breaks
from crawler.extraction.text import collapse
from webcore.records import Links
from webcore.urls import canonical

MAX_ANCHOR_LENGTH = 200

_CACHED_ANCHORS = 20_000
_LONGEST_CACHED = 300
_UNFOLLOWED = frozenset({"nofollow", "ugc", "sponsored"})

_anchors: dict[str, str] = {}  # by the text as it stands in the page

_CACHED_BYTES = 16_000_000
_ENTRY_BYTES = 150
# An href without a path names the base itself, and not something in the base's folder.
_PATHLESS = re.compile(r"[\x00-\x20]*+(?:https?:)?(?:[?#]|[\x00-\x20]*+\Z)", re.IGNORECASE)
# A relative path that needs no escaping, and has dot segments only at its start.
_PLAIN_PATH = re.compile(r"((?:\.\./)*+)(?:[\w-][\w.-]*+/?+)++#?", re.ASCII)
_PROTECTED_ADDRESS = "/cdn-cgi/l/email-protection"  # Cloudflare's script makes it a mailto: link
_IGNORED_IN_URLS = re.compile("[\t\n\r]")
_FOREIGN_BASE = re.compile(r"\s*(?!https?:|data:|javascript:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class _HrefCache:
    """Resolved hrefs by folder, emptied when full. A race between threads only loses an entry."""

    def __init__(self) -> None:
        self._folders: dict[tuple[str, str], dict[str, str]] = {}
        self.size = 0

    def of_folder(self, folder: str, encoding: str) -> dict[str, str]:
        if self.size > _CACHED_BYTES:
            self._folders, self.size = {}, 0
        if (folder, encoding) not in self._folders:
            self.size += len(folder) + 2 * _ENTRY_BYTES
        return self._folders.setdefault((folder, encoding), {})


_href_cache = _HrefCache()


class HrefResolver:
    """Resolves one page's hrefs to canonical URLs. `cached` is the cache of the page's folder."""

    def __init__(self, url: str, base_href: str | None, encoding: str) -> None:
        self.base: str | None = url
        if base_href is not None and _FOREIGN_BASE.match(base_href):
            self.base = None  # such as file:, under which only absolute links work
        elif base_href is not None:
            written = without_block_breaks(base_href[:MAX_HREF_LENGTH])
            self.base = canonical(written, url, encoding) or url
        if len(self.base or "") > max(MAX_BASE_LENGTH, len(url)):
            raise LimitExceeded(f"its base URL is longer than {MAX_BASE_LENGTH:,} characters")
        self._encoding = encoding
        self._folder = (self.base or "").partition("?")[0].rpartition("/")[0]
        self.cached = _href_cache.of_folder(self._folder, encoding)

    def resolve(self, href: str) -> str | None:
        before, mark, _ = href[:MAX_HREF_LENGTH].partition("#")
        if not before:
            return self.base
        href = before + mark  # the mark keeps a space before it from being trimmed
        if url := self.cached.get(href):
            return url
        if self.base and (plain := _PLAIN_PATH.fullmatch(href)):
            steps_up = min(plain.end(1) // len("../"), self._folder.count("/") - len("//"))
            url = f"{self._folder.rsplit('/', steps_up)[0]}/{before[plain.end(1) :]}"
        else:
            url = canonical(without_block_breaks(href), self.base, self._encoding)
            if url and url.endswith(_PROTECTED_ADDRESS):
                return None
            if not url or _PATHLESS.match(_IGNORED_IN_URLS.sub("", href)):
                return url
        self.cached[href] = url
        _href_cache.size += len(href) + len(url) + _ENTRY_BYTES
        return url


def read_links(
    url: str,
    elements: list[LexborNode],
    others: Iterable[str],
    resolver: HrefResolver,
    follow: bool,
) -> Links:
    """The links of `elements` and the URLs in `others`, less the page's own `url`."""
    if len(elements) > MAX_LINKS:
        raise LimitExceeded(f"more than {MAX_LINKS:,} links")
    budget = MAX_LINK_CHARACTERS - len(elements) * len(resolver.base or "")
    _check_budget(budget)
    pairs: dict[tuple[str, str], None] = {}
    unfollowed: dict[str, None] = {}
    cached = resolver.cached
    for element in elements:
        attributes = element.attributes
        href = attributes.get("href")
        if href is None and (href := _other_address(element)) is None:
            continue
        target = cached.get(href) or resolver.resolve(href)
        if target is None or target == url:
            continue
        if "rel" in attributes and _is_unfollowed(attributes["rel"] or ""):
            unfollowed[target] = None
            continue
        text = element.text_lexbor()
        anchor = _anchors.get(text)
        if anchor is None:
            budget -= len(text)  # links inside links repeat their text
            _check_budget(budget)
            anchor = _cache_anchor(text)
        pairs[target, anchor or _label(element)] = None
    pairs.update({(target, ""): None for target in others if target != url})
    urls = [target for target, _ in pairs]
    if not follow:
        return Links(unfollowed=list(dict.fromkeys([*urls, *unfollowed])))
    followed = set(urls) if unfollowed else ()
    only_unfollowed = [target for target in unfollowed if target not in followed]
    return Links(urls, [anchor for _, anchor in pairs], only_unfollowed)


def _check_budget(budget: int) -> None:
    if budget < 0:
        raise LimitExceeded(f"its links hold more than {MAX_LINK_CHARACTERS:,} characters")


def _other_address(element: LexborNode) -> str | None:
    attributes = element.attributes
    if element.tag in ("frame", "iframe"):
        source = attributes.get("src")
        return source if source and source.strip() and "srcdoc" not in attributes else None
    return "" if "href" in attributes else attributes.get("xlink:href")


def _is_unfollowed(rel: str) -> bool:
    return not _UNFOLLOWED.isdisjoint(rel[:MAX_KEYWORDS_LENGTH].lower().replace(",", " ").split())


def _anchor(text: str) -> str:
    return collapse(text)[:MAX_ANCHOR_LENGTH].rstrip()


def _cache_anchor(text: str) -> str:
    if len(_anchors) >= _CACHED_ANCHORS:
        _anchors.clear()
    anchor = _anchor(text)
    if len(text) <= _LONGEST_CACHED:
        _anchors[text] = anchor
    return anchor


def _label(element: LexborNode) -> str:
    """What stands in for the text of a link that has none."""
    attributes = (element.css_first('img[alt]:not([alt=""])') or element).attributes
    label = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or ""
    return _anchor(label[:_LONGEST_CACHED])
