"""The formats that hold a whole graph: GraphML and GEXF.

A node's first column is its name and its id. A link's first two are its ends.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, BinaryIO

from lxml import etree

from coordinator.exports.table import Table

_GRAPHML = "http://graphml.graphdrawing.org/xmlns"
_GEXF = "http://www.gexf.net/1.2draft"
_TYPES = {str: "string", int: "long", float: "double"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


async def write_graphml(file: BinaryIO, nodes: Table, links: Table) -> None:
    node_keys, link_keys = {"label": str, **_details(nodes, 1)}, _details(links, 2)
    with _document(file, "graphml", {"xmlns": _GRAPHML}) as xml:
        for scope, keys in ("node", node_keys), ("edge", link_keys):
            for key, kind in keys.items():
                about = {"id": key, "for": scope, "attr.name": key, "attr.type": _TYPES[kind]}
                xml.write(etree.Element("key", about), "\n")

        def write(tag: str, about: dict[str, str], keys: Mapping[str, type], values: Any) -> None:
            with xml.element(tag, about):
                for key, value in zip(keys, values, strict=True):
                    if value not in (None, ""):
                        with xml.element("data", {"key": key}):
                            xml.write(_text(value))
            xml.write("\n")

        with xml.element("graph", edgedefault="directed"):
            async for rows in nodes.batches():
                for row in rows:
                    write("node", {"id": _text(row[0])}, node_keys, row)
            async for rows in links.batches():
                for source, target, *rest in rows:
                    write(
                        "edge", {"source": _text(source), "target": _text(target)}, link_keys, rest
                    )


async def write_gexf(file: BinaryIO, nodes: Table, links: Table) -> None:
    node_keys, link_keys, numbers = _details(nodes, 1), _details(links, 2), count()
    with (
        _document(file, "gexf", {"xmlns": _GEXF, "version": "1.2"}) as xml,
        xml.element("graph", defaultedgetype="directed", mode="static"),
    ):
        for scope, keys in ("node", node_keys), ("edge", link_keys):
            with xml.element("attributes", {"class": scope, "mode": "static"}):
                for key, kind in keys.items():
                    if key != "weight":
                        xml.write(etree.Element("attribute", id=key, title=key, type=_TYPES[kind]))
            xml.write("\n")

        def write(tag: str, about: dict[str, str], keys: Mapping[str, type], values: Any) -> None:
            known = {k: _text(v) for k, v in zip(keys, values, strict=True) if v not in (None, "")}
            if "weight" in known:  # GEXF has a place of its own for it
                about["weight"] = known.pop("weight")
            element = etree.Element(tag, about)
            if known:
                holder = etree.SubElement(element, "attvalues")
                for key, value in known.items():
                    etree.SubElement(holder, "attvalue", {"for": key, "value": value})
            xml.write(element, "\n")

        with xml.element("nodes"):
            async for rows in nodes.batches():
                for name, *rest in rows:
                    write("node", {"id": _text(name), "label": _text(name)}, node_keys, rest)
        with xml.element("edges"):
            async for rows in links.batches():
                for source, target, *rest in rows:
                    ends = {"source": _text(source), "target": _text(target)}
                    write("edge", {"id": str(next(numbers)), **ends}, link_keys, rest)


@contextmanager
def _document(file: BinaryIO, root: str, about: dict[str, str]) -> Iterator[Any]:
    with etree.xmlfile(file, encoding="utf-8") as xml:
        xml.write_declaration()
        with xml.element(root, about):
            xml.write("\n")
            yield xml
    file.write(b"\n")


def _details(table: Table, skipped: int) -> dict[str, type]:
    return dict(list(table.columns.items())[skipped:])


@lru_cache(1 << 17, typed=True)
def _text(value: object) -> str:
    """Characters that XML cannot hold are spelled out, so that distinct names stay distinct."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(value))
