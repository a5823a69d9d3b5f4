"""Listings: pages whose text is taken from the pages that they link to.

An archive is no search result. Any other listing, such as a home page, is found by its own text.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawler.classification.profiles import SitePage, Verdict, key_of
from crawler.classification.wording import Says
from crawler.traps import is_calendar_view
from crawler.variants import is_sorted_view
from webcore.records import Hint, Role
from webcore.urls import origin

INTRODUCTION_WORDS = 60  # a listing with more text of its own is content
LISTED_SHARE = 0.6

_TEASER_BLOCKS = 8
_TEASER_WORDS = 100
_MAX_NAMESAKES = 5
_TITLE_WORDS = 3  # a shorter link may as well be a label, such as "Biology"

_TAG = re.compile(
    r"/(?:tags?|tagged|labels?|keywords?|authors?|schlagwort|etiqueta|mot-cle)/[^/?]+/?(?:\?|$)"
    r"|[?&](?:tags?|author|label)=|[?&](?:m|month)=\d{4}"
    r"|/(?:19|20)\d\d[/-](?:0?[1-9]|1[0-2])(?:[/-][0-3]?\d)?/?(?:index\.\w+)?(?:\?|$)"
    r"|/archives?/(?:19|20)\d{4}/?$",
    re.IGNORECASE,
)
_YEAR = re.compile(r"/(?:19|20)\d\d/?(?:\?|$)|[?&]year=\d{4}", re.IGNORECASE)
_CATEGORY = re.compile(
    r"/(?:categor(?:y|ies|ia|ie)|kategorie|topics?|taxonomy/term)[/:][^?]|[?&](?:cat|category)=",
    re.IGNORECASE,
)
_LATER_PAGE = re.compile(
    r"/(?:page|seite|pagina)[/-]?0*(?:[2-9]|[1-9]\d+)(?:/|\.html?)?(?:\?|$)"
    r"|(?:[?&]|%5B)(?:\w*[_-])?(?:page|paged|currentPage|seite|start|limitstart|offset)(?:%5D)?"
    r"=0*[1-9]",
    re.IGNORECASE,
)


class _Teasers(NamedTuple):
    """Positions of blocks in a listing."""

    titles: list[int]  # links that bear the name of another page
    summaries: list[int]  # what follows each of those
    quoted: dict[int, SitePage]  # the titles and the blocks that were found in the page named


def listings(pages: Sequence[SitePage]) -> Iterator[Verdict]:
    named: dict[int, list[SitePage]] = defaultdict(list)
    for page in pages:
        for name in page.names:
            named[name].append(page)
    teasers = {page.url: _teasers(page, named) for page in pages}
    menu = {
        key
        for page in pages
        if page.identity.is_root
        for key, role in zip(page.keys, page.roles, strict=True)
        if role == Role.MENU and all(map(_may_be_category, named.get(key, ())))
    }
    archives = {p.url: kind for p in pages if (kind := _archive_kind(p, teasers[p.url], menu))}
    for page in pages:
        if page.url in archives:
            reason = f"{archives[page.url]}: followed for its links, but no search result"
            yield Verdict(page.url, reason)
        elif Hint.FOLDER in page.hints:
            reason = "a folder listing: found by its title only"
            yield Verdict(page.url, reason, omitted=tuple(range(len(page.keys))))
        elif omitted := _borrowed(page, teasers, archives):
            reason = "a listing: found by its own text, and not by what it quotes from other pages"
            yield Verdict(page.url, reason, omitted=omitted)


def _may_be_category(page: SitePage) -> bool:
    return bool(page.hints & (Hint.CATEGORY | Hint.ARCHIVE) or _CATEGORY.search(page.url))


def _teasers(page: SitePage, named: dict[int, list[SitePage]]) -> _Teasers:
    found, own_names = _Teasers([], [], {}), page.names
    content = [n for n, role in enumerate(page.roles) if role <= Role.LINK]
    distinct, headings = set(page.distinct), set(page.profile.headings)
    sources: dict[int, SitePage] = {}  # by the opening of each block of the pages last named
    title, blocks_left, words_left = 0, 0, 0
    for n in content:
        key = page.keys[n]
        is_link = page.roles[n] == Role.LINK and key not in own_names
        if is_link and key in named and (n in distinct or n in headings):
            found.titles.append(n)
            others = [other for other in named[key][:_MAX_NAMESAKES] if not other.identity.noindex]
            quotable = {o.openings[m]: o for o in others for m in o.distinct if o.words[m] > 1}
            # A link to the item's category may stand between its title and its excerpt.
            if n in headings or title not in headings or blocks_left <= 0:
                title, sources = n, quotable
            blocks_left, words_left = _TEASER_BLOCKS, _TEASER_WORDS
        elif n == page.headline:
            sources, blocks_left = {}, 0
        elif (source := sources.get(page.openings[n])) and n in distinct:
            found.quoted[n] = source
            if page.words[n] >= _TEASER_BLOCKS:
                found.quoted[title] = source
        elif blocks_left > 0 and page.words[n] <= words_left:
            found.summaries.append(n)
            blocks_left, words_left = blocks_left - 1, words_left - page.words[n]
        else:
            blocks_left = 0
    return found


def _archive_kind(page: SitePage, teasers: _Teasers, menu: set[int]) -> str:
    """What kind of archive a page is, if any. Its address counts only if it does list pages."""
    if page.identity.is_root:
        return ""
    if Hint.FOLDER in page.hints:
        return "a folder listing"
    target = page.url[len(origin(page.url)) :]
    own, listed = _own_words(page, teasers)
    if own > INTRODUCTION_WORDS and Hint.LATER_PAGE not in page.hints:
        own = 0 if own < (1 - LISTED_SHARE) * listed and _LATER_PAGE.search(target) else own
        if own:
            return ""
    lists = bool(teasers.titles) and listed >= LISTED_SHARE * (own + listed)
    if Hint.LATER_PAGE in page.hints or (lists and _LATER_PAGE.search(target)):
        return "a later page of a listing"
    is_dated = _YEAR.search(target) and (teasers.quoted or page.says & (Says.ARCHIVE | Says.NEWS))
    if Hint.ARCHIVE in page.hints or (lists and (_TAG.search(target) or is_dated)):
        return "an archive of a date, a tag or an author"
    if lists and (is_sorted_view(page.url) or is_calendar_view(page.url)) and teasers.quoted:
        return "one view of a listing"
    if Hint.CATEGORY in page.hints or (lists and _CATEGORY.search(target)):
        # A category that the home page's menu names, and no other page, is a section of the site.
        name = target.rstrip("/").rpartition("/")[2].replace("-", " ")
        names = {*page.names, *map(key_of, (name.title(), name.capitalize()))}
        return "" if names & menu else "a category's archive"
    return ""


def _own_words(page: SitePage, teasers: _Teasers) -> tuple[int, int]:
    """The words of its content that are its own, and those that describe other pages."""
    listed = {*teasers.titles, *teasers.summaries, *teasers.quoted}
    own = (n for n in page.distinct if page.roles[n] == Role.CONTENT and n != page.headline)
    return page.count_words(n for n in own if n not in listed), page.count_words(listed)


def _borrowed(
    page: SitePage, teasers: dict[str, _Teasers], archives: dict[str, str]
) -> tuple[int, ...]:
    """The blocks that search finds in the pages that they come from."""
    found = teasers[page.url]
    omitted = {
        n
        for n, source in found.quoted.items()
        if source.url not in archives and not _quotes(teasers[source.url], page)
    }
    own, listed = _own_words(page, found)
    is_news = Says.NEWS in page.says or Hint.CATEGORY in page.hints or omitted
    if is_news and listed >= LISTED_SHARE * (own + listed):
        omitted.update(n for n in found.titles if page.words[n] >= _TITLE_WORDS)
    return tuple(sorted(omitted))


def _quotes(teasers: _Teasers, other: SitePage) -> bool:
    """If two pages quote each other, there is no telling whose text it is."""
    return any(source is other for source in teasers.quoted.values())
