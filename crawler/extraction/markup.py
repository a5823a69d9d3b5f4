"""What markup says about a page: which blocks stand in its template, and what kind of page it is.

This is evidence only. `crawler.classification` weighs it against the rest of the site.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.tags import BLOCK_BREAK
from crawler.extraction.text import collapse
from webcore.records import Hint, Markup, Page, Role

MAX_REGIONS = 2000  # of one role in one page; any further ones count as content

_MAX_ANCESTORS = 200
_LOGIN_FORM_WORDS = 40  # ASP.NET wraps a whole page in one form
_CONTROL_WORDS = 120  # and a wrapper may have a class such as `has-breadcrumb`


def _named(words: str) -> str:
    return ",".join(f"#{word},.{word}" for word in words.split())


_REGIONS = {
    Role.MARGIN: "header,footer,aside,[role=banner],[role=contentinfo],[role=complementary],"
    + _named("header footer sidebar masthead site-header site-footer widget-area widget"),
    Role.MENU: "nav,[role=navigation],[role=menubar]," + _named("nav navbar navigation menu"),
    Role.CONTROL: "[class*=breadcrumb i],[id*=breadcrumb i],[aria-label*=breadcrumb i],"
    + _named(
        "respond comment-respond commentform comment-form printfooter skip-link pagination pager"
    ),
}
_SIDEBARS = "aside nav, .widget nav, .widget-area nav, footer nav"
_CONTENT = "main,[role=main]"
_PASSWORD = "input[type=password i]"
_MARK = "\0"  # the parser lets no NUL through, so a page cannot forge it
_END = "/"

# The classes that WordPress, Ghost and Drupal give the body.
_ARCHIVE_CLASSES = (
    {"archive", "date"},
    {"archive", "tag"},
    {"archive", "author"},
    {"search", "search-results"},
    {"tag-template"},
    {"author-template"},
)
_CATEGORY_CLASSES = ({"archive", "category"}, {"path-taxonomy"}, {"page-taxonomy-term"}, {"ns-14"})
_LATER_CLASSES = ({"paged", "archive"}, {"paged", "blog"})
# The titles of Apache, nginx, lighttpd, Python, Tomcat, Jetty and IIS.
_FOLDER_TITLE = re.compile(
    r"(?:index of|directory listing (?:for|of)|directory:) \[?/.*|[\w.:-]+ - /(?:.*/)?", re.I
)


class MarkupReader:
    """Create it while the tree is whole, and ask for `markup` once the text has been read."""

    def __init__(self, tree: LexborHTMLParser, title: str) -> None:
        self._roles: dict[str, deque[Role]] = defaultdict(deque)
        self._hints = Hint(0)
        if (body := tree.body) is None:
            return
        regions = _regions(body)
        self._hints = _kind(body, title)
        if Hint.FOLDER in self._hints:
            files = (node for node in body.css("pre, table")[:MAX_REGIONS] if node.css_first("a"))
            regions.update((node.mem_id, (node, Role.LINK)) for node in files)
        for field in body.css(_PASSWORD)[:MAX_REGIONS]:
            around = list(_ancestors(field))
            if not any(node.mem_id in regions or "hidden" in node.attrs for node in around):
                self._hints |= Hint.PASSWORD
                form = next((node for node in around if node.tag == "form"), None)
                if form is not None and _has_at_most(_LOGIN_FORM_WORDS, form):
                    regions[form.mem_id] = (form, Role.CONTROL)
                break
        for block, role in _blocks_with_roles(body, list(regions.values())):
            self._roles[block].append(role)

    def markup(self, page: Page, canonical: str) -> Markup:
        anchors, found = set(page.links.anchors), bytearray()
        for block in page.text.blocks:
            role = waiting.popleft() if (waiting := self._roles.get(block)) else Role.CONTENT
            if role is Role.CONTENT and block in anchors:
                role = Role.LINK
            elif role is Role.MENU and block not in anchors:
                role = Role.MARGIN  # a dining hall has a menu too
            found.append(role)
        return Markup(canonical, bytes(found), self._hints.value)


def _regions(body: LexborNode) -> dict[int, tuple[LexborNode, Role]]:
    """The elements that are marked as template, by their identity."""
    mains = body.css(_CONTENT)[:MAX_REGIONS]
    # A wrapper around the content can bear any name, and an article has a header of its own.
    wrappers = {node.mem_id for main in mains for node in (main, *_ancestors(main))}
    headed = {n.mem_id for h1 in body.css("h1")[:MAX_REGIONS] for n in _ancestors(h1)}
    inner = body.css(":is(main,article,[role=main]) :is(header,footer,.header,.footer,.widget)")
    wrappers |= {body.mem_id, *(node.mem_id for node in inner)}
    regions = {
        node.mem_id: (node, role)
        for role, selector in _REGIONS.items()
        for node in body.css(selector)[:MAX_REGIONS]
        if node.mem_id not in wrappers and (role is Role.MARGIN or node.mem_id not in headed)
        if role is not Role.CONTROL or _has_at_most(_CONTROL_WORDS, node)
    }
    for node in body.css(_SIDEBARS)[:MAX_REGIONS]:
        if regions.get(node.mem_id, (None, None))[1] is Role.MENU:
            regions[node.mem_id] = (node, Role.MARGIN)
    return regions


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    for _ in range(_MAX_ANCESTORS):
        if (parent := node.parent) is None or parent.tag == "html":
            return
        yield (node := parent)


def _has_at_most(words: int, node: LexborNode) -> bool:
    return len(node.text_lexbor().split(maxsplit=words)) <= words


def _blocks_with_roles(
    body: LexborNode, regions: list[tuple[LexborNode, Role]]
) -> Iterator[tuple[str, Role]]:
    """The tree is marked for one reading of its text, and then left as it was."""
    marks = []
    for node, role in regions:
        node.insert_before(f"{_MARK}{role.value}")
        node.insert_after(_MARK + _END)
        marks += [node.prev, node.next]
    text = body.text_lexbor()
    for mark in marks:
        if mark is not None:
            mark.decompose()
    open_roles = [Role.CONTENT]
    for raw in text.split(BLOCK_BREAK):
        if _MARK not in raw:
            if raw and not raw.isspace():
                yield collapse(raw), open_roles[-1]
            continue
        first, *marked = raw.split(_MARK)
        parts = [(first, open_roles[-1])]
        for part in marked:
            if part[0] == _END:
                open_roles.pop()
            else:
                open_roles.append(max(open_roles[-1], Role(int(part[0]))))
            parts.append((part[1:], open_roles[-1]))
        if roles := [role for words, role in parts if words.strip()]:
            yield collapse("".join(words for words, _ in parts)), min(roles)


def _kind(body: LexborNode, title: str) -> Hint:
    classes, hints = set((body.attrs.get("class") or "").split()), Hint(0)
    for hint, choices in (
        (Hint.ARCHIVE, _ARCHIVE_CLASSES),
        (Hint.CATEGORY, _CATEGORY_CLASSES),
        (Hint.LATER_PAGE, _LATER_CLASSES),
    ):
        if any(needed <= classes for needed in choices):
            hints |= hint
    if _FOLDER_TITLE.fullmatch(title):
        hints |= Hint.FOLDER
    return hints
