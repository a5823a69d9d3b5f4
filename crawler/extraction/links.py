"""A page's links: where each leads, what it says, and whether it may be followed."""

from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from crawler.extraction.limits import (
    MAX_KEYWORDS_LENGTH,
    MAX_LINK_CHARACTERS,
    MAX_LINKS,
    LimitExceeded,
)
from crawler.extraction.resolver import Resolver
from crawler.extraction.text import collapse
from webcore.records import Links

MAX_ANCHOR_LENGTH = 200

_REMEMBERED_ANCHORS = 20_000
_LONGEST_REMEMBERED = 300
_UNFOLLOWED = frozenset({"nofollow", "ugc", "sponsored"})

_anchors: dict[str, str] = {}  # by the text as it stands in the page


def read_links(
    url: str, elements: list[LexborNode], others: Iterable[str], resolver: Resolver, follow: bool
) -> Links:
    """The links of `elements` and the URLs in `others`, less the page's own `url`."""
    if len(elements) > MAX_LINKS:
        raise LimitExceeded(f"more than {MAX_LINKS:,} links")
    allowance = MAX_LINK_CHARACTERS - len(elements) * len(resolver.base or "")
    _check(allowance)
    pairs: dict[tuple[str, str], None] = {}
    unfollowed: dict[str, None] = {}
    known = resolver.known
    for element in elements:
        attributes = element.attributes
        href = attributes.get("href")
        if href is None and (href := _other_address(element)) is None:
            continue
        target = known.get(href) or resolver.resolve(href)
        if target is None or target == url:
            continue
        if "rel" in attributes and _is_unfollowed(attributes["rel"] or ""):
            unfollowed[target] = None
            continue
        text = element.text_lexbor()
        anchor = _anchors.get(text)
        if anchor is None:
            allowance -= len(text)  # links inside links repeat their text
            _check(allowance)
            anchor = _remember_anchor(text)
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
    attributes = element.attributes
    if element.tag in ("frame", "iframe"):
        source = attributes.get("src")
        return source if source and source.strip() and "srcdoc" not in attributes else None
    return "" if "href" in attributes else attributes.get("xlink:href")


def _is_unfollowed(rel: str) -> bool:
    return not _UNFOLLOWED.isdisjoint(rel[:MAX_KEYWORDS_LENGTH].lower().replace(",", " ").split())


def _anchor(text: str) -> str:
    return collapse(text)[:MAX_ANCHOR_LENGTH].rstrip()


def _remember_anchor(text: str) -> str:
    if len(_anchors) >= _REMEMBERED_ANCHORS:
        _anchors.clear()
    anchor = _anchor(text)
    if len(text) <= _LONGEST_REMEMBERED:
        _anchors[text] = anchor
    return anchor


def _label(element: LexborNode) -> str:
    """What stands in for the text of a link that has none."""
    attributes = (element.css_first('img[alt]:not([alt=""])') or element).attributes
    label = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or ""
    return _anchor(label[:_LONGEST_REMEMBERED])
