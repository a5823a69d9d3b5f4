"""What a URL alone says: that it is a variant of another, or a page of a listing. No I/O."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from crawler.traps import is_calendar_view
from webcore.urls import document_key, host_key, is_document, path_of, twin_key

MAX_PAGE_NUMBER = 1000
STEPS_PER_CLICK = 100
_DAYS_IN_A_GRID = 28


class Variant(NamedTuple):
    """A URL that a well-known system makes for a page, and that is never worth a fetch."""

    kind: str
    base: str = ""  # the page's own URL, if that follows from the variant's
    wiki_page: str = ""  # or else its `wiki_key`


_REPLY = re.compile(r"replytocom=\d+|(?:unapproved|like_comment)=\d+|moderation-hash=\w+")
_APACHE_ORDER = re.compile(r"C=[NMSD](?:[;&]|%3B)O=[AD](?![A-Za-z])")
_WIKI_ACTION = re.compile(
    r"(?:ve)?action=(?:edit|editsource|history|info|raw|diff|recall|purge|submit|watch|credits)"
    r"|(?:oldid|diff|rev|version)=(?:\d+|prev|next|cur)|redlink=1|printable=yes"
)
_DOKUWIKI_ACTION = re.compile(
    r"do=(?:edit|revisions|diff|backlink|recent|media|login|register|resendpwd|export_\w+)"
    r"|rev=\d{10}"
)
_DOKUWIKI_ONLY = re.compile(r"do=(?:revisions|diff|backlink|resendpwd)|rev=\d{10}|sectok=.*")
# The exceptions lead to content: the list of all pages, and redirects.
_SPECIAL_PAGE = re.compile(
    r"(?:/|[?&]title=)(?:Spe[cz]ial|Sp%C3%A9cial|Especial|Speciale|Speciaal)(?::|%3A)"
    r"(?!AllPages|MyLanguage|FilePath|Redirect|Alle_Seiten|Toutes_les_pages)(?:Random|.*[/&?])"
)
_CONFLUENCE_TOOL = re.compile(
    r"/pages/(?:viewpreviousversions|diffpages|diffpagesbyversion|viewinfo|editpage|copypage"
    r"|worddav/\w+)\.action|/plugins/viewsource/|/flyingpdf/|/exportword\?"
)
_WORDPRESS_LOGIN = re.compile(r"/wp-login\.php\?")

_SORT_NAME = r"(?:\w+_)?(?:sort|order)(?:[_-]?(?:by|order|dir|direction|field|col|column|key))?"
_SORT = re.compile(rf"(?:{_SORT_NAME}|.*%5B{_SORT_NAME}%5D)=.*|dir(?:ection)?=(?:asc|desc)", re.I)
_PRINT = re.compile(
    r"(?:print\w*|druck\w*|imprim\w*)(?:=(?:1|true|yes|y|on|ja|)?)?|\w+=(?:print|printable|druck)"
    r"|tmpl=component|type=98",  # Joomla and TYPO3
    re.I,
)
_PRINT_PATH = re.compile(
    r"[/._-](?:print(?:able|view|er-friendly)?|druck(?:ansicht|version)?|imprimer)(?=[/.]|$)", re.I
)
_FIRST_PAGE = re.compile(r"(?:page|paged|seite)=[01]|(?:start|limitstart|offset)=0", re.I)
_PAGE_ENDING = re.compile(r"(?:\.(?:s?html?|php|aspx?|cfm|jsp)|/page/1)?/*$")
_WEEK_OR_YEAR = re.compile(r"(?:week|[?&][wy])[=/]\d+\D*$", re.I)
_NUMBER = re.compile(r"(\d{1,6})")


def parameters(url: str) -> list[str]:
    return [pair for pair in url.partition("?")[2].split("&") if pair]


def known_variant(url: str) -> Variant | None:
    """Named rules for WordPress, Apache, MediaWiki, MoinMoin, Trac, DokuWiki and Confluence."""
    if _SPECIAL_PAGE.search(url) and not url.endswith("/"):
        return Variant("a wiki's special page")
    place, _, query = url.partition("?")
    if not query:
        return None
    pairs = parameters(url)
    if _APACHE_ORDER.match(query) and place.endswith("/"):
        return Variant("a folder listing in another order", place)
    if any(map(_REPLY.fullmatch, pairs)):
        rest = "&".join(pair for pair in pairs if not _REPLY.fullmatch(pair))
        return Variant("a form to reply to a comment", f"{place}?{rest}" if rest else place)
    if _WORDPRESS_LOGIN.search(url):
        return Variant("a login form")
    if is_document(url, unless_about_file=True):
        return None  # every link to an attachment may carry its version
    is_mediawiki = place.endswith("/index.php") and any(p.startswith("title=") for p in pairs)
    is_dokuwiki = "/doku.php" in place or any(map(_DOKUWIKI_ONLY.fullmatch, pairs))
    if (
        ((is_mediawiki or "/wiki/" in place) and any(map(_WIKI_ACTION.fullmatch, pairs)))
        or (is_dokuwiki and any(map(_DOKUWIKI_ACTION.fullmatch, pairs)))
        or _CONFLUENCE_TOOL.search(url)
    ):
        return Variant("a wiki's old revision, history or edit form", wiki_page=wiki_key(url))
    return None


def wiki_key(url: str) -> str:
    """Equal for a wiki page and the URLs of its revisions and forms."""
    named = [
        p.partition("=")[2] for p in parameters(url) if p.startswith(("title=", "id=", "pageId="))
    ]
    name = named[0] if named else re.sub(r"^.*?/(?:wiki|\w+\.php)/|^/", "", path_of(url))
    return f"{host_key(url)} {unquote(name).replace('+', '_')}"


def is_print_view(url: str) -> bool:
    return bool(_PRINT_PATH.search(path_of(url))) or any(map(_PRINT.fullmatch, parameters(url)))


def is_sorted_view(url: str) -> bool:
    return any(map(_SORT.fullmatch, parameters(url)))


def loose_key(url: str) -> str:
    """Equal for URLs that may well name one page. Only their text can show that they do.

    Beyond `twin_key`, it ignores letter case, a closing slash or `.php`, the order of parameters,
    and those that ask for a print view, a sort order or the first page.
    """
    host, slash, path = twin_key(url).lower().partition("/")
    path = _PAGE_ENDING.sub("", re.sub("//+", "/", _PRINT_PATH.sub("", slash + path)), count=1)
    views = (_SORT, _PRINT, _FIRST_PAGE)
    kept = (p.lower() for p in parameters(url) if not any(v.fullmatch(p) for v in views))
    return f"{host}{path}?{'&'.join(sorted(kept))}"


def rearrangements(url: str, targets: Sequence[str]) -> dict[str, str]:
    """The links by which a page offers its own items in other ways, each with what it is.

    They are the sort orders of a listing, if it offers several, and the days of a calendar's month,
    if it links to every one.
    """
    found = {}
    place, own = url.partition("?")[0] + "?", set(parameters(url))
    orders = {
        target
        for target in targets
        if target.startswith(place)
        and (
            new := [p for p in parameters(target) if p not in own and not _FIRST_PAGE.fullmatch(p)]
        )
        and all(map(_SORT.fullmatch, new))
    }
    if len(orders) > 1:
        found = dict.fromkeys(orders, "the same listing in another order")
    if is_calendar_view(url):
        views = (t for t in targets if is_calendar_view(t) and not _WEEK_OR_YEAR.search(t))
        days = {view: re.sub(r"\d\d?(\D*)$", r"\1", view) for view in views}
        sizes = Counter(days.values())
        in_grid = (day for day, month in days.items() if sizes[month] >= _DAYS_IN_A_GRID)
        found.update(dict.fromkeys(in_grid, "one day of a calendar's month"))
    return found


def cost_of_next(url: str, target: str) -> int:
    """What following `rel=next` costs, in steps. Every endless chain must run out of depth."""
    if is_calendar_view(target):
        return STEPS_PER_CLICK
    here, there = _NUMBER.split(document_key(url)), _NUMBER.split(document_key(target))
    changed = [(a, b) for a, b in zip(here, there, strict=False) if a != b]
    if len(here) != len(there) or len(changed) != 1 or not "".join(changed[0]).isdigit():
        return 1
    before, after = map(int, changed[0])
    return 0 if before < after <= (after - before) * MAX_PAGE_NUMBER else STEPS_PER_CLICK
