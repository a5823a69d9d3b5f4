"""Listings: pages whose text is taken from the pages that they link to.

An archive is no search result. Any other listing, such as a home page, is found by its own text.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawler.classification.profiles import MIN_TEMPLATE_PAGES, SitePage, Verdict, key_of
from crawler.classification.wording import Says, is_news_section
from crawler.traps import is_calendar_view
from crawler.variants import is_sorted_view
from webcore.records import Hint, Role
from webcore.urls import origin

INTRODUCTION_WORDS = 60  # a listing with more text of its own is content
README_WORDS = 30
BIOGRAPHY_WORDS = 15
LISTED_SHARE = 0.6

_A_CATEGORY = "an archive of a category"
_SENTENCE_WORDS = 8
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
_AUTHOR = re.compile(r"/authors?/[^/?]+/?$", re.IGNORECASE)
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

    @property
    def blocks(self) -> set[int]:
        return {*self.titles, *self.summaries, *self.quoted}


_NO_TEASERS = _Teasers([], [], {})  # most pages share it


def listings(pages: Sequence[SitePage]) -> Iterator[Verdict]:
    named: dict[int, list[SitePage]] = defaultdict(list)
    for page in pages:
        for name in page.names if not page.identity.noindex else ():
            named[name].append(page)
    teasers = {page.url: _teasers(page, named) for page in pages}
    kinds = {page.url: kind for page in pages if (kind := _claimed_kind(page, teasers[page.url]))}
    sections = set(_sections(pages, kinds, named))
    listed = {opening for page in pages if page.url in kinds for opening in page.openings}
    found_elsewhere = {
        opening
        for page in (pages if listed else ())
        if page.url not in kinds and not page.identity.noindex
        for n, opening in zip(
            page.distinct, map(page.openings.__getitem__, page.distinct), strict=True
        )
        if opening in listed and n not in teasers[page.url].quoted
    }
    archives = {
        page.url
        for page in pages
        if page.url in kinds and not _has_content(page, teasers[page.url], found_elsewhere)
    }
    for page in pages:
        if page.url in archives and not (page.identity.is_root or page.url in sections):
            yield Verdict(page.url, f"{kinds[page.url]}: followed for its links, but no result")
        elif page.url in archives and Hint.FOLDER in page.hints:
            reason = "a folder listing: found by its title only"
            yield Verdict(page.url, reason, omitted=tuple(range(len(page.keys))))
        elif omitted := _borrowed(page, teasers, kinds):
            reason = "a listing: found by its own text, and not by what it quotes from other pages"
            yield Verdict(page.url, reason, omitted=omitted)


def _teasers(page: SitePage, named: dict[int, list[SitePage]]) -> _Teasers:
    found, own_names = _Teasers([], [], {}), page.names
    distinct, headings = set(page.distinct), set(page.profile.headings)
    sources: list[SitePage] = []  # the pages that the last title names
    title, blocks_left, words_left = 0, 0, 0
    labels, keys, openings = page.profile.labels, page.keys, page.openings
    for n, role in enumerate(page.roles):
        if role > Role.LINK:
            continue
        key = labels.get(n, keys[n])
        is_link = (role == Role.LINK or n in labels) and key not in own_names
        if is_link and key in named and (n in distinct or n in headings):
            found.titles.append(n)
            # A link to the item's category may stand between its title and its excerpt.
            if n in headings or title not in headings or blocks_left <= 0:
                title, sources = n, named[key][:_MAX_NAMESAKES]
            blocks_left, words_left = _TEASER_BLOCKS, _TEASER_WORDS
        elif n == page.headline:
            sources, blocks_left = [], 0
        elif n in distinct and (
            source := next((s for s in sources if s.has_opening(openings[n])), None)
        ):
            found.quoted[n] = source
            if page.words[n] >= _SENTENCE_WORDS:
                found.quoted[title] = source
        elif blocks_left > 0 and page.words[n] <= words_left:
            found.summaries.append(n)
            blocks_left, words_left = blocks_left - 1, words_left - page.words[n]
        else:
            blocks_left = 0
    return found if found.titles else _NO_TEASERS


def _claimed_kind(page: SitePage, teasers: _Teasers) -> str:
    """The kind of archive that its markup claims, or its address if it does list other pages."""
    target, lists = page.url[len(origin(page.url)) :], _is_mostly_a_list(page, teasers)
    if Hint.FOLDER in page.hints:
        return "a folder listing"
    if Hint.LATER_PAGE in page.hints or (lists and _LATER_PAGE.search(target)):
        return "a later page of a listing"
    is_dated = _YEAR.search(target) and (teasers.quoted or page.says & (Says.ARCHIVE | Says.NEWS))
    if Hint.ARCHIVE in page.hints or (lists and (_TAG.search(target) or is_dated)):
        return "an archive of a date, a tag or an author"
    if lists and (is_sorted_view(page.url) or is_calendar_view(page.url)) and teasers.quoted:
        return "one view of a listing"
    if Hint.CATEGORY in page.hints or (lists and _CATEGORY.search(target)):
        return _A_CATEGORY
    return ""


def _is_mostly_a_list(page: SitePage, teasers: _Teasers) -> bool:
    listed = teasers.blocks
    own = (n for n in page.distinct if page.roles[n] == Role.CONTENT and n != page.headline)
    words, rest = page.count_words(listed), page.count_words(n for n in own if n not in listed)
    return bool(teasers.titles) and words >= LISTED_SHARE * (words + rest)


def _sections(
    pages: Sequence[SitePage], kinds: dict[str, str], named: dict[int, list[SitePage]]
) -> Iterator[str]:
    """The categories that serve as landing pages: "News", and those in the home page's menu."""
    roots = (page for page in pages if page.identity.is_root)
    menu = {
        root.keys[n] for root in roots for n, role in enumerate(root.roles) if role == Role.MENU
    }
    for page in pages:
        if kinds.get(page.url) == _A_CATEGORY:
            slug = page.url.rstrip("/").rpartition("/")[2].replace("-", " ")
            names = {*page.names, *map(key_of, (slug.title(), slug.capitalize()))}
            # If an ordinary page bears the name, then that is the landing page.
            is_taken = any(p.url not in kinds for name in names for p in named.get(name, ()))
            if (names & menu or is_news_section(slug)) and not is_taken:
                yield page.url


def _has_content(page: SitePage, teasers: _Teasers, found_elsewhere: set[int]) -> bool:
    """Whether search would lose more than an introduction with this page."""
    listed = teasers.blocks
    unique = [
        n
        for n in page.distinct
        if page.roles[n] == Role.CONTENT and n != page.headline and n not in listed
        if page.openings[n] not in found_elsewhere
    ]
    if Hint.FOLDER in page.hints:  # a README, unless the server puts it under every listing
        counts = page.template.pages_with
        readme = (n for n in unique if counts[page.keys[n]] < MIN_TEMPLATE_PAGES)
        return page.count_words(n for n in readme if page.words[n] > 3) > README_WORDS
    # Above the first teaser short blocks count too, such as a table's cells, but each only once.
    first = min(teasers.titles, default=len(page.keys))
    introduction = page.count_words({page.keys[n]: n for n in unique if n < first}.values())
    if introduction > (BIOGRAPHY_WORDS if _AUTHOR.search(page.url) else INTRODUCTION_WORDS):
        return True
    sentences = (n for n in unique if page.words[n] >= _SENTENCE_WORDS)
    # A term of a taxonomy that lists nothing may be a page in its own right.
    is_term = Hint.CATEGORY in page.hints and not teasers.titles
    return page.count_words(sentences) > (0 if is_term else INTRODUCTION_WORDS)


def _borrowed(
    page: SitePage, teasers: dict[str, _Teasers], kinds: dict[str, str]
) -> tuple[int, ...]:
    """The blocks that search finds in the pages that they come from."""
    found = teasers[page.url]
    is_archive = page.url in kinds or Says.NEWS in page.says
    sources = {found.quoted[n] for n in found.titles if n in found.quoted}
    # If two pages quote each other, there is no telling whose text it is.
    sources = {
        s for s in sources if s.url not in kinds and page not in teasers[s.url].quoted.values()
    }
    if not is_archive and len(sources) < 2:
        return ()
    omitted = {n for n, source in found.quoted.items() if source in sources}
    if page.url in kinds:
        omitted.update(found.titles)
    elif _is_mostly_a_list(page, found):
        omitted.update(n for n in found.titles if page.words[n] >= _TITLE_WORDS)
    return tuple(sorted(omitted))
