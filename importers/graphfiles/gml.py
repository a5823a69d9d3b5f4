"""GML: nested lists of keys and values."""

import html
import re
from collections.abc import Callable, Iterable, Iterator

from importers.graphfiles.blocks import Block, Unreadable
from importers.graphfiles.declared import DeclaredGraph
from webcore.messages.importing import LinkBatch

_TOKEN = re.compile(r'\n|#.*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')
# Only with the semicolon: `&copy=1` in an address is not a character.
_ENTITY = re.compile(r"&#?\w+;")


def read_gml(blocks: Iterable[Block], skip: Callable[[int, str], None]) -> Iterator[LinkBatch]:
    """A graph is undirected, so that each edge is two links, unless it says `directed 1`."""
    graph, directed = DeclaredGraph(), False
    try:
        for line, kind, fields in _entries(blocks):
            if kind == "directed":
                directed = fields[kind] == "1"
            elif kind == "node" and "id" in fields:
                graph.node(fields["id"], fields.get("label") or fields.get("name", ""))
            elif kind == "edge" and "source" in fields and "target" in fields:
                graph.edge(fields["source"], fields["target"], directed=True)
            elif kind in ("node", "edge"):
                skip(line, "a node has no id" if kind == "node" else "an edge lacks an end")
    except Unreadable as error:
        skip(error.line, error.reason)
    return graph.batches(mutual=not directed)


def _entries(blocks: Iterable[Block]) -> Iterator[tuple[int, str, dict[str, str]]]:
    """What the graph holds: each key with its line and its simple values."""
    path: list[str] = []
    fields: dict[str, str] = {}
    key, line = "", 0
    for block in blocks:
        line = block.line
        for token in _TOKEN.findall(block.text()):
            line += token.count("\n")
            if token[0] in "\n#":
                continue
            if token == '"' or (token == "[" and not key) or (token == "]" and (key or not path)):
                raise Unreadable(f"{token} is out of place in GML; the rest is left out", line)
            if token == "[":
                path.append(key)
                fields = {} if len(path) == 2 else fields
            elif token == "]":
                if len(path) == 2 and path[0] == "graph":
                    yield line, path[1], fields
                path.pop()
            elif not key:
                key = token.lower()
                continue
            elif path == ["graph"]:
                yield line, key, {key: _value(token)}
            elif len(path) == 2:
                fields[key] = _value(token)
            key = ""
    if path:
        raise Unreadable("the file is cut short", max(line - 1, 1))


def _value(token: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), token.strip('"'))
