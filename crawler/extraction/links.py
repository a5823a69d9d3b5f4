"""Link extraction: the canonical target, the anchor text and the nofollow status of each link."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.extraction.limits import (
    MAX_BASE_LENGTH,
    MAX_HREF_LENGTH,
    MAX_KEYWORDS_LENGTH,
    MAX_LINK_CHARACTERS,
    MAX_LINKS,
    LimitExceeded,
)
from crawler.extraction.tags import Attributes, without_block_breaks
from crawler.extraction.text import collapse
from webcore.records import Links
from webcore.urls import canonical, origin

MAX_ANCHOR_LENGTH = 200
# An attribute with the number of the run that a link stands for. No page can know its name.
STAND_IN = f"run-{os.urandom(8).hex()}"

_TOO_MUCH_TEXT = f"its links hold more than {MAX_LINK_CHARACTERS:,} characters"
_CACHED_ANCHORS = 10_000
_LONGEST_CACHED = 300
_UNFOLLOWED = frozenset({"nofollow", "ugc", "sponsored"})

_anchors: dict[str, str] = {}  # by the text as it stands in the page

_CACHED_BYTES = 4_000_000
_ENTRY_BYTES = 150
# An href without a path names the base itself, and not something in the base's folder.
_PATHLESS = re.compile(r"[\x00-\x20]*+(?:https?:)?(?:[?#]|[\x00-\x20]*+\Z)", re.IGNORECASE)
# A path that needs no escaping, and has dot segments only at its start.
_PLAIN_PATH = re.compile(r"(/|(?:\.\./)*+)(?:[\w-][\w.-]*+/?+)++#?", re.ASCII)
_SAME_IN_ALL_FOLDERS = ("/", "http://", "https://")
_NO_WEB_ADDRESS = ("mailto:", "tel:", "javascript:")
_PROTECTED_ADDRESS = "/cdn-cgi/l/email-protection"  # Cloudflare's script makes it a mailto: link
_IGNORED_IN_URLS = re.compile("[\t\n\r]")
_FOREIGN_BASE = re.compile(r"\s*(?!https?:|data:|javascript:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class Run(NamedTuple):
    """The items of a condensed menu."""

    links: Sequence[tuple[str, str]]  # the href and the anchor text of each
    ids: Sequence[str]


class FoundLinks(NamedTuple):
    links: Links
    # These two are as in `References`.
    fragments: dict[str, dict[str, str]]
    unfollowed: dict[str, str]


class _HrefCache:
    """Resolved hrefs by origin or folder, emptied when full. A race only loses an entry."""

    def __init__(self) -> None:
        self._scopes: dict[tuple[str, str], dict[str, str]] = {}
        self.size = 0

    def within(self, scope: str, encoding: str) -> dict[str, str]:
        if self.size > _CACHED_BYTES:
            self._scopes, self.size = {}, 0
        if (found := self._scopes.get((scope, encoding))) is None:
            self.size += len(scope) + 2 * _ENTRY_BYTES
            found = self._scopes[scope, encoding] = {}
        return found


_href_cache = _HrefCache()


class HrefResolver:
    """Resolves one page's hrefs to canonical URLs.

    `in_folder` has the results that the pages of a folder share, and `in_origin` those of a site.
    """

    def __init__(self, url: str, base_href: str | None, encoding: str) -> None:
        self.base: str | None = url
        if base_href is not None and _FOREIGN_BASE.match(base_href):
            self.base = None  # such as file:, under which only absolute links work
        elif base_href is not None:
            written = without_block_breaks(base_href[:MAX_HREF_LENGTH])
            self.base = canonical(written, url, encoding) or url
            if len(self.base) > max(MAX_BASE_LENGTH, len(url)):
                raise LimitExceeded(f"its base URL is longer than {MAX_BASE_LENGTH:,} characters")
        self._encoding = encoding
        self._origin = origin(self.base) if self.base else ""
        self._folder = (self.base or "").partition("?")[0].rpartition("/")[0]
        self.in_origin = _href_cache.within(self._origin, encoding)
        self.in_folder = _href_cache.within(f"{self._folder}/", encoding)

    def resolve(self, href: str) -> str | None:
        if "#" in href or not 0 < len(href) <= MAX_HREF_LENGTH:
            before, mark, _ = href[:MAX_HREF_LENGTH].partition("#")
            if not before:
                return self.base
            href = before + mark  # the mark keeps a space before it from being trimmed
        cached = self.in_origin if href.startswith(_SAME_IN_ALL_FOLDERS) else self.in_folder
        if url := cached.get(href):
            return url
        url = self._plain(href) if self.base else None
        if url is None:
            if href.startswith(_NO_WEB_ADDRESS):
                return None
            url = canonical(without_block_breaks(href), self.base, self._encoding)
            if not url or url.endswith(_PROTECTED_ADDRESS):
                return None
            if cached is self.in_folder and _PATHLESS.match(_IGNORED_IN_URLS.sub("", href)):
                return url
        elif url.endswith(_PROTECTED_ADDRESS):
            return None
        cached[href] = url
        _href_cache.size += len(href) + len(url) + _ENTRY_BYTES
        return url

    def _plain(self, href: str) -> str | None:
        """The URL, if joining strings gives it. That is ten times quicker than parsing."""
        path = href.removeprefix(self._origin)
        if not (plain := _PLAIN_PATH.fullmatch(path)):
            return None
        start = plain[1]
        if start == "/":
            return self._origin + path.rstrip("#")
        if len(path) < len(href):
            return None  # another host, whose name starts like this one's
        steps_up = min(len(start) // len("../"), self._folder.count("/") - len("//"))
        return f"{self._folder.rsplit('/', steps_up)[0]}/{path[len(start) :].rstrip('#')}"


def read_links(
    url: str,
    elements: list[LexborNode],
    runs: list[Run],
    others: Iterable[str],
    resolver: HrefResolver,
    follow: bool,
    ids: Container[str],
) -> FoundLinks:
    """The links of `elements` and the URLs in `others`, less the page's own `url`."""
    count = len(elements) + sum(len(run.links) - 1 for run in runs)
    if count > MAX_LINKS:
        raise LimitExceeded(f"more than {MAX_LINKS:,} links")
    budget = MAX_LINK_CHARACTERS - count * len(resolver.base or "")
    if budget < 0:
        raise LimitExceeded(_TOO_MUCH_TEXT)
    if len(_anchors) >= _CACHED_ANCHORS:
        _anchors.clear()
    pairs: dict[tuple[str, str], None] = {}
    unfollowed: dict[str, str] = {}
    fragments: defaultdict[str, dict[str, str]] = defaultdict(dict)
    in_folder, in_origin = resolver.in_folder, resolver.in_origin
    for element in elements:
        attributes = element.attributes
        if STAND_IN in attributes:
            for written, label in runs[int(attributes[STAND_IN] or 0)].links:
                found = (
                    in_folder.get(written) or in_origin.get(written) or resolver.resolve(written)
                )
                if found is not None and found != url:
                    pairs[found, label] = None
                if "#" in written and found:
                    fragment = written.partition("#")[2]
                    if fragment and (found != url or fragment not in ids):
                        fragments[found].setdefault(fragment, label)
            continue
        href = attributes.get("href")
        if href is None and (href := _other_address(element)) is None:
            continue
        target = in_folder.get(href) or in_origin.get(href) or resolver.resolve(href)
        if target is None:
            continue
        fragment = href.partition("#")[2] if "#" in href else ""
        if target == url and (not fragment or fragment in ids or _is_control(attributes)):
            continue
        text = element.text_lexbor()
        anchor = _anchors.get(text)
        if anchor is None:
            budget -= len(text)  # links inside links repeat their text
            if budget < 0:
                raise LimitExceeded(_TOO_MUCH_TEXT)
            anchor = anchor_text(text)
            if len(text) <= _LONGEST_CACHED:
                _anchors[text] = anchor
        anchor = anchor or _label(element)
        if fragment:
            fragments[target].setdefault(fragment, anchor)
        if target == url:
            continue
        if "rel" in attributes and _is_unfollowed(attributes["rel"] or ""):
            unfollowed.setdefault(target, anchor)
        else:
            pairs[target, anchor] = None
    for target in others:
        if target != url:
            pairs[target, ""] = None
    if not follow:
        unfollowed, pairs = dict(pairs.keys()) | unfollowed, {}
    urls = [target for target, _ in pairs]
    for target in unfollowed.keys() & urls if unfollowed else ():
        del unfollowed[target]
    links = Links(urls, [anchor for _, anchor in pairs], list(unfollowed))
    return FoundLinks(links, dict(fragments), unfollowed)


def _is_control(attributes: Attributes) -> bool:
    """Whether a script takes its clicks, so that its fragment need name nothing."""
    return any(name in ("onclick", "role") or name.startswith("data-") for name in attributes)


def anchor_text(text: str) -> str:
    if len(text) <= MAX_ANCHOR_LENGTH and text.isascii():
        return " ".join(text.split())
    return collapse(text)[:MAX_ANCHOR_LENGTH].rstrip()


def _other_address(element: LexborNode) -> str | None:
    attributes = element.attributes
    if element.tag in ("frame", "iframe"):
        source = attributes.get("src")
        return source if source and source.strip() and "srcdoc" not in attributes else None
    return "" if "href" in attributes else attributes.get("xlink:href")


def _is_unfollowed(rel: str) -> bool:
    return not _UNFOLLOWED.isdisjoint(rel[:MAX_KEYWORDS_LENGTH].lower().replace(",", " ").split())


def _label(element: LexborNode) -> str:
    """What stands in for the text of a link that has none."""
    attributes = (element.css_first('img[alt]:not([alt=""])') or element).attributes
    label = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or ""
    return anchor_text(label[:_LONGEST_CACHED])
