"""The formats that hold a whole graph: GraphML and GEXF.

A node's first column is its name and its id. A link's first two are its ends. Elements are put
together as text, since names and words repeat and so need escaping only once.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count, repeat
from typing import BinaryIO
from xml.sax.saxutils import escape

from quadrank.exports.table import Cell, Table

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_TYPES = {str: "string", int: "long", float: "double"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


async def write_graphml(file: BinaryIO, nodes: Table, links: Table) -> None:
    node_keys, link_keys = {"label": str, **_details(nodes, 1)}, _details(links, 2)
    datum = '<data key="{key}">{value}</data>'
    _write(file, [_DECLARATION, '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'])
    for scope, keys in ("node", node_keys), ("edge", link_keys):
        for key, kind in keys.items():
            about = f'id="{key}" for="{scope}" attr.name="{key}" attr.type="{_TYPES[kind]}"'
            _write(file, [f"<key {about}/>\n"])
    _write(file, ['<graph edgedefault="directed">\n'])
    async for columns in nodes.batches():
        data = _format_cells(datum, node_keys, columns)
        _write(file, map('<node id="{}">{}</node>\n'.format, map(_text, columns[0]), data))
    async for sources, targets, *rest in links.batches():
        parts = map(_text, sources), map(_text, targets), _format_cells(datum, link_keys, rest)
        _write(file, map('<edge source="{}" target="{}">{}</edge>\n'.format, *parts))
    _write(file, ["</graph>\n</graphml>\n"])


async def write_gexf(file: BinaryIO, nodes: Table, links: Table) -> None:
    node_keys, link_keys, numbers = _details(nodes, 1), _details(links, 2), count()
    is_weighted = link_keys.pop("weight", None)  # the third column, which has a place of its own

    def values(keys: Iterable[str], columns: list[list[Cell]]) -> Iterator[str]:
        cells = _format_cells('<attvalue for="{key}" value="{value}"/>', keys, columns)
        return (each and f"<attvalues>{each}</attvalues>" for each in cells)

    _write(file, [_DECLARATION, '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'])
    _write(file, ['<graph defaultedgetype="directed" mode="static">\n'])
    for scope, keys in ("node", node_keys), ("edge", link_keys):
        known = (f'<attribute id="{k}" title="{k}" type="{_TYPES[t]}"/>\n' for k, t in keys.items())
        _write(file, [f'<attributes class="{scope}" mode="static">\n', *known, "</attributes>\n"])
    _write(file, ["<nodes>\n"])
    async for names, *rest in nodes.batches():
        node = '<node id="{0}" label="{0}">{1}</node>\n'
        _write(file, map(node.format, map(_text, names), values(node_keys, rest)))
    _write(file, ["</nodes>\n<edges>\n"])
    async for sources, targets, *rest in links.batches():
        weights = map(' weight="{}"'.format, rest.pop(0)) if is_weighted else repeat("")
        ends = map(_text, sources), map(_text, targets)
        edge = '<edge source="{}" target="{}" id="{}"{}>{}</edge>\n'
        _write(file, map(edge.format, *ends, numbers, weights, values(link_keys, rest)))
    _write(file, ["</edges>\n</graph>\n</gexf>\n"])


def _details(table: Table, skipped: int) -> dict[str, type]:
    return dict(list(table.columns.items())[skipped:])


def _format_cells(form: str, keys: Iterable[str], columns: list[list[Cell]]) -> Iterator[str]:
    """For each row, the values that it has, each in `form`. With no columns it never ends."""
    cells = [
        ["" if cell in (None, "") else form.format(key=key, value=_text(cell)) for cell in column]
        for key, column in zip(keys, columns, strict=True)
    ]
    return map("".join, zip(*cells, strict=True)) if cells else repeat("")


@lru_cache(1 << 17, typed=True)
def _text(value: Cell) -> str:
    """Characters that XML cannot hold are spelled out, so that distinct names stay distinct."""
    return escape(_NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(value)), _ENTITIES)


def _write(file: BinaryIO, pieces: Iterable[str]) -> None:
    file.write("".join(pieces).encode())
