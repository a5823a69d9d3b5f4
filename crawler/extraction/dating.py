"""The date of an HTML page: when it was published, or else when it was last changed.

Only what the page says of itself counts. The dates of comments, events, listed articles and the
request are told apart and left out.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.descriptions import Declarations, Item, objects, types_of
from crawler.extraction.headers import Headers
from crawler.extraction.links import STAND_IN
from crawler.extraction.metadata import file_date, http_time, parse_date
from crawler.extraction.survey import Survey
from crawler.extraction.text import collapse
from crawler.extraction.visible import ancestors, child_elements
from webcore.records import Text

_MAX_ELEMENTS = 50  # dated elements that are looked at
_MAX_ARTICLES = 3  # searched for microformats
_MAX_ANCESTORS = 40
_MAX_WRAPPERS = 3  # around an article, whose names may say that it is a teaser
_MAX_HEADINGS = 10  # that may be the page's own
_LAST_BLOCKS = 20  # searched for "Last updated on"
_SAME_MOMENT = timedelta(seconds=10)

_PUBLISHED_METAS = (
    *("article:published_time", "og:published_time", "og:article:published_time"),
    *("dcterms.issued", "dc.date.issued", "citation_publication_date", "citation_date"),
    *("dcterms.date", "dc.date", "date", "pubdate", "publishdate", "publish-date"),
    *("dcterms.created", "dc.date.created"),
)
_MODIFIED_METAS = (
    *("article:modified_time", "og:updated_time", "dcterms.modified", "dc.date.modified"),
    *("last-modified", "revised"),
)
_DATE_METAS = frozenset(_PUBLISHED_METAS + _MODIFIED_METAS)
_ARTICLE_TYPE = re.compile(r"\w*(?:Article|Posting)|Report|Thesis|Dataset")
_LISTING_TYPES = frozenset({"CollectionPage", "SearchResultsPage", "Blog"})
_LISTING_CLASSES = frozenset({"archive", "blog", "search-results"})  # of WordPress's <body>
_DATE_CLASSES = ("published", "dt-published", "updated", "dt-updated", "entry-date")
_MICROFORMATS = ",".join(f".{name}" for name in _DATE_CLASSES)
CLUES = tuple(f" {name} ".encode() for name in _DATE_CLASSES)
_ENTRY = re.compile(r"\bh-?entry\b")
_HEADING = "h1, h2, h3, h4"
# Words in the class, id or role of an element whose dates are not the page's.
_FOREIGN = re.compile(
    r"(?<![a-z])(?:comments?|replies|sidebar|complementary|widget|related|recent|latest|teaser"
    r"|card|events?|vevent|dtstart|dtend|calendar|deadline)(?![a-z])"
)
# Classes that describe a layout, or the tags of a post, whatever words they hold.
_DESCRIPTIVE = re.compile(r"(?<!\S)(?:(?:has|with|no|layout|tag|category|elementor)-)\S*")
_PUBLISHED = re.compile(r"publish|pubdate|posted|created|submitted|entry-(?:date|time)|post-date")
_MODIFIED = re.compile(r"updated|modified|lastmod|edited|revised|reviewed")
_BYLINE = re.compile(r"byline|dateline|(?:entry|post|article)[-_]+meta")
_LABEL = re.compile(r"\b(published|posted|updated|modified|edited|revised|reviewed)(?: on)?\W*$")
_LAST_CHANGED = re.compile(
    r"(?:^|[.|] |\bpage (?:was )?)last (?:updated|modified|edited|revised|reviewed)(?: on)?:? (.+)",
    re.IGNORECASE,
)
_DATELINE = re.compile(
    r"(?P<label>(?:published|posted)(?: on)?:? )?(?P<date>.{4,25}\d)(?:,? by .{1,80})?",
    re.IGNORECASE,
)
_DATED_PATH = re.compile(r"/(\d{4})([/-])(\d\d)\2(\d\d)[/_-](?!page/|index\.|feed\b)[^/]*[A-Za-z]")
_EVENT_PATH = re.compile(r"/(?:events?|calendars?|seminars?|schedules?)(?:[/.]|$)", re.IGNORECASE)
_CMS = re.compile(r"wordpress|drupal|joomla|mediawiki|typo3|plone", re.IGNORECASE)


class _Dates(NamedTuple):
    published: str = ""
    modified: str = ""


class _Clock:
    """Parses dates as of the response, and knows the time of the request from a date."""

    def __init__(self, headers: Headers) -> None:
        self._now = http_time(headers["Date"]) if "Date" in headers else None

    def day(self, written: object) -> str:
        if not isinstance(written, str) or not written:
            return ""
        now = self._now
        try:
            moment: datetime | None = datetime.fromisoformat(written)
        except ValueError:
            moment = http_time(written)
        if now and moment and moment.tzinfo and abs(moment - now) < _SAME_MOMENT:
            return ""
        return parse_date(written, now.date() if now else None)

    def unless_today(self, day: str) -> str:
        """Templates print the day of the request as that of the last change, in any time zone."""
        is_today = day and self._now and _days_apart(day, self._now.date().isoformat()) <= 1
        return "" if is_today else day

    def first(self, values: Iterable[object]) -> str:
        return next(filter(None, map(self.day, filter(None, values))), "")


def marked_up_date(
    url: str,
    headers: Headers,
    declared: Declarations,
    tree: LexborHTMLParser,
    survey: Survey,
    title: str,
) -> str:
    """The day that the page's markup or URL gives, as YYYY-MM-DD, or ""."""
    elements = _dated_elements(survey)
    has_evidence = elements or declared.items or not _DATE_METAS.isdisjoint(declared.metas)
    if not (has_evidence or _DATED_PATH.search(url)) or _is_listing(declared.items, tree):
        return ""
    clock, metas, path = _Clock(headers), declared.metas, urlsplit(url).path
    is_event = _EVENT_PATH.search(path) is not None or _describes_event(url, declared.items)
    articles, pages = _own_items(url, declared.items)
    marked = _marked_dates(url, elements, title, clock, is_event)
    published = clock.first(
        [*(each.get("datePublished") for each in articles), *map(metas.get, _PUBLISHED_METAS)]
    )
    if published and marked.published and _days_apart(published, marked.published) <= 1:
        return marked.published  # meta tags are in UTC, and the page shows the local day
    return (
        published
        or marked.published
        or ("" if is_event else clock.day(_in_path(path)))
        or clock.first(each.get("dateModified") for each in (*articles, *pages))
        or clock.first(map(metas.get, _MODIFIED_METAS))
        or marked.modified
        or clock.first(each.get("datePublished") for each in pages)
    )


def stated_date(
    url: str, headers: Headers, declared: Declarations, tree: LexborHTMLParser, text: Text
) -> str:
    """For a page with no date in its markup: a dateline, "Last updated", or its file's date."""
    datelines, changes = _datelines(url, tree, text), _stated_changes(text.blocks[-_LAST_BLOCKS:])
    day = ""
    if datelines or changes:
        clock = _Clock(headers)
        day = clock.first(datelines) or clock.unless_today(clock.first(changes))
    if not day and not _CMS.search(declared.metas.get("generator", "")):  # a cache's file
        day = file_date(url, headers)
    return "" if day and _is_listing(declared.items, tree) else day


def _datelines(url: str, tree: LexborHTMLParser, text: Text) -> list[str]:
    """The date right under the page's own heading, if it is labelled or the page is a post."""
    for position in text.headings[:_MAX_HEADINGS]:
        heading, below = text.blocks[position], text.blocks[position + 1 : position + 2]
        if below and text.title.startswith(heading) and (found := _DATELINE.fullmatch(below[0])):
            is_post = "single-post" in _body_classes(tree) and not _EVENT_PATH.search(url)
            return [found["date"]] if found["label"] or is_post else []
    return []


def _body_classes(tree: LexborHTMLParser) -> set[str]:
    return set((body.attributes.get("class") or "").split()) if (body := tree.body) else set()


def _dated_elements(survey: Survey) -> list[LexborNode]:
    if not survey.dated and not survey.articles:
        return []
    found = survey.dated[:_MAX_ELEMENTS]
    for article in survey.articles[:_MAX_ARTICLES]:
        found += article.css(_MICROFORMATS)[:_MAX_ELEMENTS]
    return list({each.mem_id: each for each in found}.values())


def _days_apart(one: str, other: str) -> int:
    return abs(date.fromisoformat(one) - date.fromisoformat(other)).days


def _in_path(path: str) -> str:
    found = _DATED_PATH.search(path)
    return f"{found[1]}-{found[3]}-{found[4]}" if found else ""


def _stated_changes(blocks: list[str]) -> list[str]:
    """What follows "Last updated", if the page's end says so just once."""
    found = [_LAST_CHANGED.search(each) for each in blocks if "ast " in each and len(each) < 300]
    stated = [each[1] for each in found if each]
    return stated if len(stated) == 1 else []


def _is_listing(items: list[Item], tree: LexborHTMLParser) -> bool:
    classes = _body_classes(tree)
    types = {name for item in items for name in types_of(item)}
    if "single" in classes or any(map(_ARTICLE_TYPE.fullmatch, types)):
        return "archive" in classes
    return bool(classes & _LISTING_CLASSES or types & _LISTING_TYPES)


def _describes_event(url: str, items: list[Item]) -> bool:
    events = [item for item in items if any(name.endswith("Event") for name in types_of(item))]
    return len(events) == 1 and not _is_elsewhere(url, events[0].get("url"))


def _own_items(url: str, items: list[Item]) -> tuple[list[Item], list[Item]]:
    """The JSON-LD objects for the page's one article, and for the page itself."""
    items = items + [entity for item in items for entity in objects(item.get("mainEntity"))]
    articles = [item for item in items if any(map(_ARTICLE_TYPE.fullmatch, types_of(item)))]
    if len({str(item.get("datePublished"))[:10] for item in articles}) > 1:
        articles = [item for item in articles if "url" in item]
    own = [item for item in articles if not _is_elsewhere(url, item.get("url"))]
    return own, [item for item in items if any(name.endswith("Page") for name in types_of(item))]


def _is_elsewhere(url: str, href: object) -> bool:
    """Whether `href` names another page. The host is not compared, as a site may have several."""
    if not isinstance(href, str):
        return False
    try:
        here, there = urlsplit(url), urlsplit(urljoin(url, href.strip()))
    except ValueError:
        return True
    return here.path.rstrip("/") != there.path.rstrip("/") or there.query not in ("", here.query)


def _marked_dates(
    url: str, elements: list[LexborNode], title: str, clock: _Clock, is_event: bool
) -> _Dates:
    """The dates in the page's own elements. Several of one kind are a listing's, and give none."""
    days: dict[str, set[str]] = {"published": set(), "modified": set(), "bare": set()}
    owned: dict[int, bool] = {}
    for element in elements:
        around = list(ancestors(element, _MAX_ANCESTORS))
        article = next(filter(_is_article, around), None)
        if article is not None and article.mem_id not in owned:
            owned[article.mem_id] = _is_own_article(url, article, title)
        if article is not None and not owned[article.mem_id]:
            continue
        if not any(_is_foreign(url, each, article) for each in _up_to(article, element, around)):
            kind = _kind(element, around, in_article=article is not None)
            if kind and (day := clock.first(_written(element))):
                days[kind].add(day)
    if len(days["published"]) > 1:
        return _Dates()
    published = days["published"] or (set() if is_event else days["bare"])
    return _Dates(*(min(each) if len(each) == 1 else "" for each in (published, days["modified"])))


def _written(element: LexborNode) -> Iterator[str | None]:
    yield from map(element.attrs.get, ("datetime", "content", "title"))
    yield element.text()


def _is_article(element: LexborNode) -> bool:
    return element.tag == "article" or bool(_ENTRY.search(element.attrs.get("class") or ""))


def _is_own_article(url: str, article: LexborNode, title: str) -> bool:
    """Whether it is the page's subject, and not an entry of a listing, a teaser or a comment."""
    if any(each.tag in ("aside", "nav", "li") for each in ancestors(article)):
        return False
    heading = article.css_first(_HEADING)
    if heading is not None:
        link = heading.css_first("a[href]") or heading.parent
        if link is not None and _is_elsewhere(url, link.attrs.get("href")):
            return False
        words = collapse(heading.text()).casefold()
        if heading.tag == "h1" or (words and words in title.casefold()):
            return True
    parent = article.parent
    siblings = sum(map(_is_article, child_elements(parent))) if parent else 1
    outer = ancestors(article, _MAX_WRAPPERS)
    return siblings == 1 and not any(_is_article(each) or _has_foreign_name(each) for each in outer)


def _up_to(
    article: LexborNode | None, element: LexborNode, around: list[LexborNode]
) -> Iterator[LexborNode]:
    for each in (element, *around):
        if each.tag in ("main", "body"):
            return
        yield each
        if article is not None and each.mem_id == article.mem_id:
            return


def _is_foreign(url: str, element: LexborNode, article: LexborNode | None) -> bool:
    tag = element.tag
    if tag in ("aside", "nav", "blockquote", "tr") or (tag == "li" and _lists_pages(url, element)):
        return True
    if tag == "a" and article is None and _is_elsewhere(url, element.attrs.get("href")):
        return True
    return _has_foreign_name(element)


def _lists_pages(url: str, item: LexborNode) -> bool:
    links = [link.attributes for link in item.css("a[href]")[:3]]
    return any(STAND_IN in link or _is_elsewhere(url, link["href"]) for link in links)


def _has_foreign_name(element: LexborNode) -> bool:
    return _FOREIGN.search(_DESCRIPTIVE.sub("", _names(element))) is not None


def _names(element: LexborNode) -> str:
    get = element.attributes.get
    names = (get("class"), get("id"), get("role"), get("itemprop"), get("property"))
    return " ".join(filter(None, names))[:1000].lower()


def _kind(element: LexborNode, around: list[LexborNode], in_article: bool) -> str:
    """The kind of date: published, modified, bare (an article's, with no label), or none."""
    before = element.prev.text_content or "" if element.prev else ""
    if element.prev is not None and not before.strip():
        label = element.prev.prev if element.prev.is_text_node else element.prev
        before = label.text() if label is not None else ""
    labelled = _LABEL.search(before[-40:].strip().lower())
    wrappers = (_names(each) for each in around[:2] if not _is_article(each))
    for evidence in (_names(element), labelled[1] if labelled else "", *wrappers):
        if _PUBLISHED.search(evidence) or "pubdate" in element.attrs:
            return "published"
        if _MODIFIED.search(evidence):
            return "modified"
        if _BYLINE.search(evidence):
            return "published"
    in_margin = any(each.tag in ("header", "footer") for each in around[:3])
    stands_alone = not before.strip() or (element.prev is not None and before.endswith("\f"))
    heads_page = in_article or _follows_main_heading(element)
    return "bare" if heads_page and (in_margin or stands_alone or _is_by(before)) else ""


def _is_by(before: str) -> bool:
    return before.strip().lower().startswith("by ")


def _follows_main_heading(element: LexborNode) -> bool:
    for each in (element, *ancestors(element, 1)):
        before = each.prev
        while before is not None and not before.is_element_node:
            before = before.prev
        if before is not None and before.tag == "h1":
            return True
    return False
