"""What markup says about a page: which blocks stand in its template, and what kind of page it is.

This is evidence only. `crawler.classification` weighs it against the rest of the site.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.tags import BLOCK_BREAK, Tags
from crawler.extraction.text import collapse, split_blocks, without_invisibles
from crawler.extraction.visible import ancestors
from webcore.records import Hint, Markup, Page, Role

MAX_REGIONS = 2000  # of one role in one page; any further ones count as content

_MAX_ANCESTORS = 200
_LOGIN_FORM_WORDS = 40  # ASP.NET wraps a whole page in one form
_CONTROL_WORDS = 120  # and a wrapper may have a class such as `has-breadcrumb`


def _named(words: str) -> dict[str, bytes]:
    return {f"{sign}{word}": f" {word} ".encode() for word in words.split() for sign in "#."}


def _elements(names: str) -> dict[str, bytes]:
    return {name: f"<{name} ".encode() for name in names.split()}


def _roles(roles: str) -> dict[str, bytes]:
    return {f"[role={role}]": f" {role} ".encode() for role in roles.split()}


# Selectors, each with its clue for `Tags.selector`.
_REGIONS = {
    Role.MARGIN: _elements("header footer aside")
    | _roles("banner contentinfo complementary")
    | _named("header footer sidebar masthead site-header site-footer widget-area widget"),
    Role.MENU: _elements("nav")
    | _roles("navigation menubar")
    | _named("nav navbar navigation menu"),
    Role.CONTROL: {
        f"[{name}*=breadcrumb i]": b"breadcrumb" for name in ("class", "id", "aria-label")
    }
    | _named(
        "respond comment-respond commentform comment-form printfooter skip-link pagination pager"
    ),
}
_CONTENT = _elements("main") | _roles("main")
_PASSWORD = {"input[type=password i]": b" password "}
_SIDEBARS = {
    "aside nav": b"<aside ",
    "footer nav": b"<footer ",
    ".widget nav": b" widget ",
    ".widget-area nav": b" widget-area ",
}
_INNER = _elements("header footer") | {
    f".{n}": f" {n} ".encode() for n in ("header", "footer", "widget")
}
_ARTICLES = "main,article,[role=main]"
CLUES = tuple(clue for each in (*_REGIONS.values(), _INNER, _SIDEBARS) for clue in each.values())
_MARK = "\0"  # the parser lets no NUL through, so a page cannot forge it
_END = "/"
_BY_DIGIT = {f"{role:d}": role for role in Role}
# The role of a block that is the text of a link, and of any other. A dining hall has a menu too.
_AS_ANCHOR = [Role.LINK if role is Role.CONTENT else role for role in Role]
_AS_TEXT = [Role.MARGIN if role is Role.MENU else role for role in Role]
_NO_HINT = Hint(0)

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

    def __init__(self, tree: LexborHTMLParser, tags: Tags, title: str) -> None:
        self._blocks: list[str] = []
        self._roles: list[Role] = []
        self._hints = _NO_HINT
        if (body := tree.body) is None:
            return
        regions = _regions(body, tags)
        self._hints = _kind(body, title)
        if Hint.FOLDER in self._hints:
            files = (node for node in body.css("pre, table")[:MAX_REGIONS] if node.css_first("a"))
            regions.update((node.mem_id, (node, Role.LINK)) for node in files)
        for field in _select(body, tags.selector(_PASSWORD)):
            around = [node for node in ancestors(field, _MAX_ANCESTORS) if node.tag != "html"]
            if not any(node.mem_id in regions or "hidden" in node.attrs for node in around):
                self._hints |= Hint.PASSWORD
                form = next((node for node in around if node.tag == "form"), None)
                if form is not None and _has_at_most(_LOGIN_FORM_WORDS, form):
                    regions[form.mem_id] = (form, Role.CONTROL)
                break
        if regions:
            self._blocks, self._roles = _blocks_and_roles(_marked_text(body, regions.values()))

    def markup(self, page: Page, canonical: str) -> Markup:
        anchors, blocks = set(page.links.anchors), page.text.blocks
        roles = self._roles if blocks == self._blocks else self._roles_of(blocks)
        found = [
            (_AS_ANCHOR if block in anchors else _AS_TEXT)[role]
            for block, role in zip(blocks, roles, strict=True)
        ]
        return Markup(canonical, bytes(found), self._hints.value)

    def _roles_of(self, blocks: list[str]) -> list[Role]:
        """For text that has lost or split some blocks since. Equal blocks keep their order."""
        waiting: dict[str, list[Role]] = defaultdict(list)
        for block, role in zip(reversed(self._blocks), reversed(self._roles), strict=True):
            waiting[block].append(role)
        content = Role.CONTENT
        return [roles.pop() if (roles := waiting.get(block)) else content for block in blocks]


def _select(body: LexborNode, selector: str) -> list[LexborNode]:
    return body.css(selector)[:MAX_REGIONS] if selector else []


def _regions(body: LexborNode, tags: Tags) -> dict[int, tuple[LexborNode, Role]]:
    """The elements that are marked as template, by their identity."""
    marked = {role: _select(body, tags.selector(clues)) for role, clues in _REGIONS.items()}
    if not any(marked.values()):
        return {}
    mains = _select(body, tags.selector(_CONTENT))
    # A wrapper around the content can bear any name, and an article has a header of its own.
    wrappers = {node.mem_id for main in mains for node in (main, *ancestors(main, _MAX_ANCESTORS))}
    wrappers.add(body.mem_id)
    if inner := (mains or "article" in tags.opened) and tags.selector(_INNER):
        wrappers.update(node.mem_id for node in body.css(f":is({_ARTICLES}) :is({inner})"))
    headings = _select(body, "h1")
    headed = {node.mem_id for h1 in headings for node in ancestors(h1, _MAX_ANCESTORS)}
    regions = {
        node.mem_id: (node, role)
        for role, nodes in marked.items()
        for node in nodes
        if node.mem_id not in wrappers and (role is Role.MARGIN or node.mem_id not in headed)
        if role is not Role.CONTROL or _has_at_most(_CONTROL_WORDS, node)
    }
    sidebars = tags.selector(_SIDEBARS) if marked[Role.MENU] else ""
    for node in _select(body, sidebars):
        if regions.get(node.mem_id, (None, None))[1] is Role.MENU:
            regions[node.mem_id] = (node, Role.MARGIN)
    return regions


def _has_at_most(words: int, node: LexborNode) -> bool:
    return len(node.text_lexbor().split(maxsplit=words)) <= words


def _marked_text(body: LexborNode, regions: Iterable[tuple[LexborNode, Role]]) -> str:
    """The text with a mark at each region's start and end. The tree is left as it was."""
    marks = []
    for node, role in regions:
        node.insert_before(f"{_MARK}{role:d}")
        node.insert_after(_MARK + _END)
        marks += [node.prev, node.next]
    text = body.text_lexbor()
    for mark in marks:
        if mark is not None:
            mark.decompose()
    return text


def _blocks_and_roles(marked_text: str) -> tuple[list[str], list[Role]]:
    """A block that runs across regions has the lowest of their roles."""
    blocks: list[str] = []
    roles: list[Role] = []
    open_roles = [Role.CONTENT]
    unended: list[str] = []  # the pieces of the last block so far
    unended_roles: list[Role] = []
    for part in f"{Role.CONTENT:d}{marked_text}{BLOCK_BREAK}".split(_MARK):
        if part[0] == _END:
            open_roles.pop()
        else:
            open_roles.append(max(open_roles[-1], _BY_DIGIT[part[0]]))
        role = open_roles[-1]
        first, ended, rest = part[1:].partition(BLOCK_BREAK)
        unended.append(first)
        if first.strip():
            unended_roles.append(role)
        if not ended:
            continue
        if unended_roles:
            blocks.append(collapse("".join(unended)))
            roles.append(min(unended_roles))
        whole, _, last = rest.rpartition(BLOCK_BREAK)
        blocks += split_blocks(without_invisibles(whole))
        roles += [role] * (len(blocks) - len(roles))
        unended, unended_roles = [last], [role] if last.strip() else []
    return blocks, roles


def _kind(body: LexborNode, title: str) -> Hint:
    classes, hints = set((body.attributes.get("class") or "").split()), _NO_HINT
    for hint, choices in (
        (Hint.ARCHIVE, _ARCHIVE_CLASSES),
        (Hint.CATEGORY, _CATEGORY_CLASSES),
        (Hint.LATER_PAGE, _LATER_CLASSES),
    ):
        if classes and any(needed <= classes for needed in choices):
            hints |= hint
    if _FOLDER_TITLE.fullmatch(title):
        hints |= Hint.FOLDER
    return hints
