"""The elements that are known by an attribute, found in one walk, since each walk is costly."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.tags import Tags, names

ICON_FONTS = ("material-icons", "material-symbols")
ICON_ELEMENTS = ("mat-icon", "md-icon")

_BY_ATTRIBUTE = {
    "[hidden]": b" hidden ",
    "[data-cfemail]": b"data-cfemail",
    '[itemprop^="date"]': b"itemprop",
    ".hentry": b"hentry",
    ".h-entry": b"h-entry",
    '[class*="material-"]': b"material-",
    '[aria-hidden="true"][class*="icon"]:not(:empty)': b"aria-hidden",
}
CLUES = tuple(_BY_ATTRIBUTE.values())
_BY_NAME = names("article time mat-icon md-icon")


@dataclass(slots=True)
class Survey:
    """Each list is in document order."""

    hidden: list[LexborNode] = field(default_factory=list)
    addresses: list[LexborNode] = field(default_factory=list)  # obfuscated by Cloudflare
    icons: list[LexborNode] = field(default_factory=list)  # that may hold the name of a ligature
    dated: list[LexborNode] = field(default_factory=list)  # `time` elements and microdata
    articles: list[LexborNode] = field(default_factory=list)


def survey_elements(tree: LexborHTMLParser, tags: Tags) -> Survey:
    found, last = Survey(), 0
    selector = ",".join(filter(None, (tags.selector(_BY_ATTRIBUTE), *_BY_NAME & tags.opened)))
    for element in tree.css(selector) if selector else ():
        if element.mem_id == last:
            continue  # it matched several selectors
        last, tag, attributes = element.mem_id, element.tag, element.attributes
        classes = attributes.get("class") or ""
        if "hidden" in attributes and tag not in ("html", "body"):
            found.hidden.append(element)
        if "data-cfemail" in attributes and tag in ("a", "span", "template"):
            found.addresses.append(element)
        if "icon" in classes or "material-symbols" in classes or tag in ICON_ELEMENTS:
            found.icons.append(element)
        if tag == "time" or (attributes.get("itemprop") or "").startswith("date"):
            found.dated.append(element)
        if tag == "article" or "hentry" in classes or "h-entry" in classes:
            found.articles.append(element)
    return found
