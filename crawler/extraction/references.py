"""What only the audit needs of a page: the ids that links can lead to, and the files it loads."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.limits import MAX_RESOURCES
from crawler.extraction.links import HrefResolver, Run, anchor_text
from crawler.extraction.tags import Tags
from webcore.records import ResourceKind

_TARGETS = {"[id]": b" id ", "a[name]": b" name "}
_LOADING = {
    "link[rel~=stylesheet i]": b" stylesheet ",
    "source": b"<source ",
    "video": b"<video ",
    "audio": b"<audio ",
}
_KINDS: dict[str | None, ResourceKind] = {"img": "image", "script": "script", "link": "style"}
_CANDIDATE = re.compile(r"[\s,]*+(\S*[^\s,])(?:,+|\s[^,]*+|\Z)")  # of a srcset


def read_ids(tree: LexborHTMLParser, tags: Tags, runs: list[Run]) -> set[str]:
    ids = {name for run in runs for name in run.ids}
    for element in tree.css(selector) if (selector := tags.selector(_TARGETS)) else ():
        ids.add(element.id or "")
        if element.tag == "a":
            ids.add(element.attrs.get("name") or "")
    return ids - {""}


def read_resources(
    tree: LexborHTMLParser,
    tags: Tags,
    found: Mapping[str | None, list[LexborNode]],
    resolver: HrefResolver,
) -> dict[str, tuple[ResourceKind, str]]:
    """By URL, its kind and an image's `alt`. `found` has the images and scripts."""
    others = tree.css(selector) if (selector := tags.selector(_LOADING)) else []
    written = chain.from_iterable(map(_addresses, (*others, *found["script"], *found["img"])))
    resources: dict[str, tuple[ResourceKind, str]] = {}
    for address, kind, label in islice(written, MAX_RESOURCES):
        if url := resolver.resolve(address):
            resources.setdefault(url, (kind, label))
    return resources


def _addresses(element: LexborNode) -> Iterator[tuple[str, ResourceKind, str]]:
    attributes, kind = element.attributes, _KINDS.get(element.tag, "media")
    own = attributes.get("href" if kind == "style" else "src")
    label = anchor_text(attributes.get("alt") or "")
    if own and own.strip() and not own.startswith(("data:", "#")):
        yield own, kind, label
    if poster := attributes.get("poster"):
        yield poster, "image", ""
    if srcset := attributes.get("srcset"):
        yield from ((each[1], "image", label) for each in _CANDIDATE.finditer(srcset))
