"""GML and GraphML: the formats that declare nodes by id, and edges between those ids."""

import html
import re
from array import array
from collections.abc import Iterable, Iterator
from io import BufferedIOBase

import numpy as np
from lxml import etree

from importers.graphfiles.blocks import BATCH_SIZE, Block, Skip, Unreadable
from importers.inputs import READ_ERRORS, read_failure
from webcore.messages.importing import LinkBatch, Numbering

_SERIAL = re.compile(r"n?-?\d+")
_GML_TOKEN = re.compile(r'\n|#.*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')
# Only with the semicolon: `&copy=1` in an address is not a character.
_ENTITY = re.compile(r"&#?\w+;")
# Gephi leaves out the quotes around an id, even if it has spaces.
_UNQUOTED_ID = re.compile(r'(?m)^([ \t]*(?:id|source|target)[ \t]+)([^\s"][^\n"]*)$')
_MORE_KEYS = re.compile(r"\S+\s+(?:\]|#|(?:id|source|target|label|name|value|weight|graphics)\s)")
_LABELS = ("url", "name", "label")  # attributes that may name a node, the best first
_GRAPHML_TAGS = ("{*}graphml", "{*}key", "{*}graph", "{*}node", "{*}edge")
_INCOMPLETE = {"node": "a node has no id", "edge": "an edge lacks an end"}


class _GraphBuilder:
    def __init__(self) -> None:
        self._ids = Numbering()
        self._labels: dict[int, str] = {}
        self._ends, self._unstated = array("i"), array("i")

    def node(self, identity: str, label: str) -> None:
        number = self._ids[identity]
        if label:
            self._labels[number] = label

    def edge(self, source: str, target: str, directed: bool | None) -> None:
        ends = self._ids[source], self._ids[target]
        both = (*ends, *ends[::-1]) if directed is False else ends
        (self._unstated if directed is None else self._ends).extend(both)

    def batches(self, mutual: bool = False) -> Iterator[LinkBatch]:
        """With `mutual`, an edge that does not state its kind leads both ways."""
        names, none = self._names(), np.empty(0, np.int32)
        for start in range(0, len(names), BATCH_SIZE):
            yield LinkBatch(names[start : start + BATCH_SIZE], none, none)
        for edges, is_mutual in ((self._ends, False), (self._unstated, mutual)):
            pairs = np.frombuffer(edges, np.int32).reshape(-1, 2)
            for start in range(0, len(pairs), BATCH_SIZE):
                used, ends = np.unique(pairs[start : start + BATCH_SIZE], return_inverse=True)
                ends = ends.reshape(-1, 2).astype(np.int32)
                ends = np.concatenate([ends, ends[:, ::-1]]) if is_mutual else ends
                yield LinkBatch([names[number] for number in used.tolist()], ends[:, 0], ends[:, 1])

    def _names(self) -> list[str]:
        """The ids, or the labels if the ids are serial numbers and every label is unique."""
        labels = [self._labels.get(number, "") for number in range(len(self._ids))]
        distinct = all(labels) and len(set(labels)) == len(labels)
        return labels if distinct and all(map(_SERIAL.fullmatch, self._ids)) else list(self._ids)


def read_gml(blocks: Iterable[Block], skip: Skip) -> Iterator[LinkBatch]:
    """A graph is undirected, so that each edge is two links, unless it says `directed 1`.

    An edge may say otherwise for itself.
    """
    graph, directed = _GraphBuilder(), False
    try:
        for line, kind, fields in _gml_entries(blocks):
            if kind == "directed":
                directed = fields[kind] == "1"
            elif kind == "node" and "id" in fields:
                graph.node(fields["id"], fields.get("label") or fields.get("name", ""))
            elif kind == "edge" and "source" in fields and "target" in fields:
                stated = fields["directed"] == "1" if "directed" in fields else None
                graph.edge(fields["source"], fields["target"], stated)
            elif kind in _INCOMPLETE:
                skip(line, _INCOMPLETE[kind])
    except Unreadable as error:
        skip(error.line, error.reason)
    return graph.batches(mutual=not directed)


def _gml_entries(blocks: Iterable[Block]) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Each entry of GML's `graph` list: its line, its key, and its scalar fields."""
    path: list[str] = []
    fields: dict[str, str] = {}
    key, line = "", 0
    for block in blocks:
        line = block.line
        for token in _GML_TOKEN.findall(_UNQUOTED_ID.sub(_quoted, block.text())):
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
                yield line, key, {key: _gml_value(token)}
            elif len(path) == 2:
                fields[key] = _gml_value(token)
            key = ""
    if path:
        raise Unreadable("the file is cut short", max(line - 1, 1))


def _quoted(found: re.Match[str]) -> str:
    """The line, with quotes around its value unless it goes on with other keys."""
    words = found[2].split()
    has_pairs = _MORE_KEYS.match(found[2]) or (_SERIAL.fullmatch(words[0]) and len(words) % 2)
    return found[0] if has_pairs else f'{found[1]}"{found[2].rstrip()}"'


def _gml_value(token: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), token.strip('"'))


def read_graphml(file: BufferedIOBase, skip: Skip) -> Iterator[LinkBatch]:
    """Parses the file as a stream. An undirected edge is two links."""
    graph, directed, ended, line = _GraphBuilder(), True, False, 0
    label_keys: dict[str | None, int] = {}  # by a key's id, its position in _LABELS
    try:
        for event, element in _xml_events(file):
            tag = etree.QName(element).localname
            if not line and tag != "graphml":
                raise Unreadable("it is XML, but not GraphML")
            line = element.sourceline or 1
            if event == "start":
                if tag == "graph":
                    directed = element.get("edgedefault") != "undirected"
            elif tag == "graphml":
                ended = True
            elif tag == "key" and (name := element.get("attr.name", "").lower()) in _LABELS:
                label_keys[element.get("id")] = _LABELS.index(name)
            elif tag == "node" and (identity := element.get("id")):
                keyed = ((label_keys.get(data.get("key")), data.text) for data in element)
                labels = sorted((rank, text) for rank, text in keyed if rank is not None and text)
                graph.node(identity, labels[0][1].strip() if labels else "")
            elif tag == "edge" and element.get("source") and element.get("target"):
                stated = element.get("directed")
                one_way = stated in ("true", "1") if stated else directed
                graph.edge(element.get("source", ""), element.get("target", ""), one_way)
            elif tag in _INCOMPLETE:
                skip(line, _INCOMPLETE[tag])
    except etree.XMLSyntaxError as error:
        skip(error.lineno or 0, "the XML is not well-formed; the rest is left out")
    except READ_ERRORS as error:
        skip(line, read_failure(error))
    else:
        if not line:
            raise Unreadable("it is XML or HTML, but not GraphML")
        if not ended:
            skip(line, "the file is cut short")
    return graph.batches()


def _xml_events(file: BufferedIOBase) -> Iterator[tuple[str, etree._Element]]:
    """The starts and ends of elements, up to any error. Nodes and edges are freed once seen."""
    parser = etree.XMLPullParser(("start", "end"), tag=_GRAPHML_TAGS, resolve_entities=False)
    while piece := file.read1(1 << 16):
        try:
            parser.feed(piece)
        finally:
            for event, element in parser.read_events():
                yield event, element
                is_done = event == "end" and etree.QName(element).localname in ("node", "edge")
                if is_done and (parent := element.getparent()) is not None:
                    element.clear()
                    while element.getprevious() is not None:
                        del parent[0]
