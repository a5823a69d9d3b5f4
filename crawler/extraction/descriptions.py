"""What a page says about itself without showing it: meta tags, JSON-LD and the `alt` of images."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from crawler.extraction.tags import Attributes, without_block_breaks
from crawler.extraction.text import collapse
from webcore.records import Text

MAX_JSON_LD_LENGTH = 500_000  # characters, of all scripts together
MAX_DESCRIPTIONS = 1000
MAX_DESCRIPTION_LENGTH = 5000

Item = dict[str, Any]

_FEW = 5  # searches of a list, which together cost less than hashing its texts
_META_DESCRIPTIONS = (
    "description",
    "og:description",
    "twitter:description",
    "dc.description",
    "dcterms.description",
)
_TEXT_PROPERTIES = (
    *("name", "alternateName", "headline", "alternativeHeadline", "description", "abstract"),
    *("articleBody", "text", "caption", "keywords", "jobTitle", "givenName", "familyName"),
    *("courseCode", "knowsAbout", "streetAddress", "addressLocality", "author", "location"),
)
_NAVIGATION = frozenset({"BreadcrumbList", "SiteNavigationElement", "SearchAction"})
_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")
_URL = re.compile(r"https?://\S+")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # JSON's escapes can spell them


class Declarations(NamedTuple):
    metas: dict[str, str]  # the first content for each name or property, which is in lower case
    items: list[Item]  # the top-level objects of the JSON-LD, and those of its @graph


def read_declarations(metas: Iterable[Attributes], scripts: list[LexborNode]) -> Declarations:
    contents: dict[str, str] = {}
    for meta in metas:
        get = meta.get
        if content := get("content"):
            name = get("property") or get("name") or get("http-equiv") or ""
            contents.setdefault(name.strip().lower(), content)
    return Declarations(contents, list(_json_ld(scripts)) if scripts else [])


def _json_ld(scripts: Iterable[LexborNode]) -> Iterator[Item]:
    room = MAX_JSON_LD_LENGTH
    for script in scripts:
        if "ld+json" not in (script.attributes.get("type") or "").lower():
            continue
        source = script.text()
        if (room := room - len(source)) < 0:
            return
        try:
            value = json.loads(without_block_breaks(source), strict=False)
        except (ValueError, RecursionError):
            continue
        for item in objects(value):
            yield from objects(item.get("@graph", item))


def objects(value: object) -> list[Item]:
    """The objects in a JSON-LD value, which may be one or a list."""
    return [each for each in _listed(value) if isinstance(each, dict)]


def types_of(item: Item) -> set[str]:
    """An object's schema.org types, without their namespace."""
    written = (each for each in _listed(item.get("@type")) if isinstance(each, str))
    return {each.rpartition("/")[2].rpartition(":")[2] for each in written}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def read_descriptions(declared: Declarations, images: list[LexborNode], text: Text) -> list[str]:
    """The distinct descriptions, less those that the page also shows as a block or its title."""
    if not (declared.metas or declared.items or images):
        return []
    written = chain(
        map(declared.metas.get, _META_DESCRIPTIONS),
        _json_ld_texts(declared.items),
        (image.attributes.get("alt") for image in images),
    )
    distinct = islice(dict.fromkeys(filter(None, written)), MAX_DESCRIPTIONS)
    found = dict.fromkeys(
        collapse(without_block_breaks(each[:MAX_DESCRIPTION_LENGTH])) for each in distinct
    )
    shown = set(text.blocks) if len(found) > _FEW else text.blocks
    return [each for each in found if each and each != text.title and each not in shown]


def _json_ld_texts(items: list[Item]) -> Iterator[str]:
    waiting = list(items)
    for item in waiting:
        if not _NAVIGATION.isdisjoint(types_of(item)):
            continue
        for name, value in item.items():
            if not isinstance(value, str):
                waiting += objects(value)
            if name in _TEXT_PROPERTIES:
                for each in _listed(value):
                    if isinstance(each, str) and not _URL.fullmatch(each):
                        yield _UNSTORABLE.sub("", _TAG.sub(" ", html.unescape(each)))
