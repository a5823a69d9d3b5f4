"""GraphML, read as a stream of elements."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase

from lxml import etree

from importers.graphfiles.blocks import Unreadable
from importers.graphfiles.declared import DeclaredGraph
from importers.inputs import READ_ERRORS, trouble
from webcore.messages.importing import LinkBatch

_NAMING = ("url", "name", "label")  # attributes that may name a node, the best first
_TAGS = ("{*}graphml", "{*}key", "{*}graph", "{*}node", "{*}edge")


def read_graphml(file: BufferedIOBase, skip: Callable[[int, str], None]) -> Iterator[LinkBatch]:
    """An undirected edge is two links."""
    reader = _Reader(skip)
    parser = etree.XMLPullParser(("start", "end"), tag=_TAGS, resolve_entities=False)
    try:
        try:
            while piece := file.read1(1 << 16):
                parser.feed(piece)
                reader.take(parser)
        finally:
            reader.take(parser)
    except etree.XMLSyntaxError as error:
        skip(error.lineno or 0, "the XML is not well-formed; the rest is left out")
    except READ_ERRORS as error:
        skip(reader.line, trouble(error))
    else:
        if not reader.line:
            raise Unreadable("it is XML or HTML, but not GraphML")
        if not reader.ended:
            skip(reader.line, "the file is cut short")
    return reader.graph.batches()


class _Reader:
    def __init__(self, skip: Callable[[int, str], None]) -> None:
        self.graph = DeclaredGraph()
        self.line = 0
        self.ended = False
        self._skip = skip
        self._directed = True
        self._naming: dict[str | None, int] = {}  # by a key's id, its position in _NAMING

    def take(self, parser: etree.XMLPullParser) -> None:
        for event, element in parser.read_events():
            tag = etree.QName(element).localname
            if not self.line and tag != "graphml":
                raise Unreadable("it is XML, but not GraphML")
            self.line = element.sourceline or 1
            if event == "end":
                self._finish(tag, element)
            elif tag == "graph":
                self._directed = element.get("edgedefault") != "undirected"

    def _finish(self, tag: str, element: etree._Element) -> None:
        if tag == "graphml":
            self.ended = True
        elif tag == "key" and (name := element.get("attr.name", "").lower()) in _NAMING:
            self._naming[element.get("id")] = _NAMING.index(name)
        elif tag == "node" and (identity := element.get("id")):
            keyed = ((self._naming.get(data.get("key")), data.text) for data in element)
            labels = sorted((rank, text) for rank, text in keyed if rank is not None and text)
            self.graph.node(identity, labels[0][1].strip() if labels else "")
        elif tag == "edge" and (start := element.get("source")) and (end := element.get("target")):
            stated = element.get("directed")
            self.graph.edge(start, end, stated in ("true", "1") if stated else self._directed)
        elif tag in ("node", "edge"):
            self._skip(self.line, "a node has no id" if tag == "node" else "an edge lacks an end")
        if tag in ("node", "edge") and (parent := element.getparent()) is not None:
            element.clear()
            while element.getprevious() is not None:
                del parent[0]
