"""Corrections that make the parsed tree show what a visitor sees, without running a script.

They cover declarative shadow DOM, React's streamed segments, panels that a control opens, icon
fonts, ruby, and the addresses that Cloudflare obfuscates.
"""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.survey import ICON_ELEMENTS, ICON_FONTS, Survey
from crawler.extraction.tags import BLOCK_BREAK, Tags, names

MAX_MOVED_SEGMENTS = 1000  # further streamed segments are read where they stand

_SHADOW_ROOT = 'template[shadowrootmode="open" i], template[shadowrootmode="closed" i]'
_SHADOW_HOSTS = names(
    "article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p section span"
)
_SEGMENT_ID = re.compile(r"(.*)S:([0-9a-f]+)")
_SEGMENT_WRAPPERS = ("table", "tbody")  # around a segment that holds rows or cells
_BOUNDARY_STARTS = ("$", "$?", "$!", "$~")
_CONTROL_ATTRIBUTES = ("aria-controls", "data-target", "data-bs-target", "href")
_CONTROLS = '[aria-controls], [data-target], [data-bs-target], a[href^="#"]'
_PRIVATE_USE = "[\ue000-\uf8ff]"
_LIGATURE = re.compile(rf"[a-z0-9_]+|{_PRIVATE_USE}")
_ICON_NAME = re.compile(rf"[a-z][a-z0-9_]*|{_PRIVATE_USE}")
_READING = "data-reading"
_PROTECTED_ADDRESS = re.compile(r"(?:[0-9a-fA-F]{2}){2,400}")


def attach_shadow_roots(tree: LexborHTMLParser, tags: Tags) -> list[LexborNode]:
    """Put each declarative shadow tree in its host, with the host's children in their slots.

    Returns the nodes that this hides: children without a slot, and the fallback of a filled slot.
    """
    waiting = tree.css(_SHADOW_ROOT) if "template" in tags.opened else []
    hosts: set[int] = set()
    hidden: list[LexborNode] = []
    for template in waiting:
        host = template.parent
        if host is None or host.mem_id in hosts or not _can_host(host):
            continue
        shadow = next(iter(template.template_fragments()), None)
        if shadow is None or (shadow.parent or host).mem_id != template.mem_id:
            continue  # in SVG, it is an ordinary element
        hosts.add(host.mem_id)
        waiting += shadow.css(_SHADOW_ROOT)
        for element in shadow.css("[id]"):
            del element.attrs["id"]  # no URL fragment leads into a shadow tree
        assigned: defaultdict[str, list[LexborNode]] = defaultdict(list)
        for child in _children(host):
            if child.mem_id != template.mem_id and not child.is_comment_node:
                assigned[_attribute(child, "slot")].append(child)
        slots = shadow.css("slot")
        for child in list(_children(shadow)):
            template.insert_before(child, move=True)
        for slot in slots:
            if children := assigned.pop(_attribute(slot, "name"), None):
                hidden += _children(slot)
                for child in children:
                    slot.insert_child(child, move=True)
        hidden += (child for children in assigned.values() for child in children)
    return hidden


def _can_host(element: LexborNode) -> bool:
    tag = element.tag or ""
    return "-" in tag or tag in _SHADOW_HOSTS


def _children(node: LexborNode) -> Iterator[LexborNode]:
    child = node.first_child
    while child is not None:
        yield child
        child = child.next


def child_elements(node: LexborNode) -> Iterator[LexborNode]:
    return (child for child in node.iter() if child.is_element_node)


def _attribute(node: LexborNode, name: str) -> str:
    return node.attrs.get(name) or "" if node.is_element_node else ""


def ancestors(node: LexborNode, limit: int = sys.maxsize) -> Iterator[LexborNode]:
    """The elements around `node`, the nearest first."""
    for _ in range(limit):
        if (parent := node.parent) is None or not parent.is_element_node:
            return
        yield (node := parent)


def correct_tree(tree: LexborHTMLParser, tags: Tags, survey: Survey) -> list[LexborNode]:
    """Apply the other corrections, before links are read. Returns the nodes that stay hidden."""
    for element in survey.addresses:
        _decode_address(element)
    for icon in survey.icons:
        _blank_icon(icon)
    if "rt" in tags.opened:
        _set_readings_aside(tree)
    return _still_hidden(tree, survey.hidden) if survey.hidden else []


def _still_hidden(tree: LexborHTMLParser, elements: list[LexborNode]) -> list[LexborNode]:
    controlled = _controlled_ids(tree) if any(each.id for each in elements) else set()
    hidden, segments = [], []
    for element in elements:
        if segment := _segment_in(element):
            segments.append(segment)
        elif element.id in controlled or _is_panel(element):
            element.insert_before(BLOCK_BREAK)
            element.insert_after(BLOCK_BREAK)
        elif _attribute(element, "hidden").lower() != "until-found":
            hidden.append(element)
    return hidden + _place_segments(tree, segments) if segments else hidden


def _controlled_ids(tree: LexborHTMLParser) -> set[str]:
    """The ids of what a tab, a button or a link within the page opens."""
    ids = set()
    for control in tree.css(_CONTROLS):
        for name in _CONTROL_ATTRIBUTES:
            value = _attribute(control, name)
            if name == "aria-controls":
                ids.update(value.split())
            elif value.startswith("#"):
                ids.add(unquote(value[1:]))
    return ids - {""}


def _is_panel(element: LexborNode) -> bool:
    role = _attribute(element, "role").lower()
    return (
        role == "tabpanel"
        or (role == "region" and "aria-labelledby" in element.attrs)  # of an accordion
        or _attribute(element, "aria-roledescription").lower() == "slide"
    )


def _segment_in(element: LexborNode) -> LexborNode | None:
    """The segment that React streamed in this hidden element, such as `<div hidden id="S:0">`."""
    for _ in range(len(_SEGMENT_WRAPPERS) + 1):
        if _SEGMENT_ID.fullmatch(element.id or ""):
            return element
        inner = next(child_elements(element), None) if element.tag in _SEGMENT_WRAPPERS else None
        if inner is None:
            break
        element = inner
    return None


def _place_segments(tree: LexborHTMLParser, segments: list[LexborNode]) -> list[LexborNode]:
    """Move each segment to its boundary (B:) or placeholder (P:). Returns the fallback nodes."""
    templates = {each.id: each for each in tree.css("template[id]")}
    fallbacks: list[LexborNode] = []
    for segment in segments[:MAX_MOVED_SEGMENTS]:
        prefix, _, number = (segment.id or "").rpartition("S:")
        boundary = templates.pop(f"{prefix}B:{number}", None)
        place = boundary or templates.pop(f"{prefix}P:{number}", None)
        if place is None or any(each.mem_id == segment.mem_id for each in ancestors(place)):
            continue
        if boundary:
            fallbacks += _fallback(boundary)
        for child in list(_children(segment)):
            place.insert_before(child, move=True)
    return fallbacks


def _fallback(boundary: LexborNode) -> list[LexborNode]:
    """What stands in for a segment: the nodes up to the comment that closes its boundary."""
    nodes: list[LexborNode] = []
    depth, node = 1, boundary.next
    while node is not None:
        comment = node.comment_content if node.is_comment_node else ""
        depth += (comment in _BOUNDARY_STARTS) - (comment == "/$")
        if not depth:
            return nodes
        nodes.append(node)
        node = node.next
    return []


def _blank_icon(icon: LexborNode) -> None:
    """An icon font draws the name that stands in the element as a picture."""
    text = icon.first_child
    if text is None or text.next is not None:
        return
    name, classes = (text.text_content or "").strip(), _attribute(icon, "class")
    is_ligature = icon.tag in ICON_ELEMENTS or any(font in classes for font in ICON_FONTS)
    is_decorative = _attribute(icon, "aria-hidden") == "true"
    if (is_ligature and _LIGATURE.fullmatch(name)) or (
        is_decorative and _ICON_NAME.fullmatch(name)
    ):
        text.replace_with(" ")


def _set_readings_aside(tree: LexborHTMLParser) -> None:
    """Take each reading out of the word that it annotates, for `ruby_readings` to find."""
    for annotation in tree.tags("rt"):
        texts = [node for node in annotation.traverse(include_text=True) if node.is_text_node]
        annotation.attrs[_READING] = "".join(node.text_content or "" for node in texts).strip()
        for node in texts:
            node.decompose()
    for ruby in tree.tags("ruby"):
        if all(map(_is_wide, ruby.text().lstrip()[:1])):  # such scripts use no spaces
            for node in [each for each in _children(ruby) if each.is_text_node]:
                node.replace_with((node.text_content or "").strip())


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def ruby_readings(tree: LexborHTMLParser) -> str:
    """The readings that `correct_tree` set aside, each word's in one piece."""
    pieces, last_ruby = [], None
    for annotation in tree.tags("rt"):
        ruby = annotation.parent
        neighbours = (ruby, ruby.prev) if ruby else ()
        if not any(each and each.mem_id == last_ruby for each in neighbours):
            pieces.append(" ")
        pieces.append(_attribute(annotation, _READING))
        last_ruby = ruby.mem_id if ruby else None
    return "".join(pieces)


def _decode_address(element: LexborNode) -> None:
    """Cloudflare writes an address as hexadecimal bytes, each XORed with the first."""
    written = _attribute(element, "data-cfemail")
    if _PROTECTED_ADDRESS.fullmatch(written):
        key, *rest = bytes.fromhex(written)
        address = bytes(byte ^ key for byte in rest).decode(errors="replace")
        if address.isprintable():
            element.insert_before(address)
            element.decompose(recursive=False)
