"""The Reading service."""

from asyncio import to_thread
from collections.abc import AsyncIterator, Callable, Sequence

from rankworker.graph.stored import StoredGraph
from rankworker.reader_cache import ReaderCache
from webcore.catalog import PROVISIONAL
from webcore.errors import UsageError
from webcore.patterns import Removed
from webcore.stubs import reading_pb2 as pb
from webcore.stubs.reading_pb2_grpc import ReadingServicer
from webcore.tables import GraphTable
from webcore.wire.convert import to_fields

_PIECE_BYTES = 2**21


class ReadingService(ReadingServicer):
    def __init__(self, readers: ReaderCache, removed: Callable[[], Removed]) -> None:
        self._readers, self._removed = readers, removed

    async def Top(self, request: pb.TopRequest, context: object) -> pb.Nodes:
        top = self._graph(request.ref).top
        nodes = await to_thread(
            top, request.limit, request.domains, request.hidden, self._removed()
        )
        return pb.Nodes(nodes=to_fields(nodes))

    async def Lookup(self, request: pb.LookupRequest, context: object) -> pb.UrlRecord:
        return pb.UrlRecord(
            **to_fields(await to_thread(self._graph(request.ref).lookup, request.url))
        )

    async def Locate(self, request: pb.LocateRequest, context: object) -> pb.Spellings:
        return pb.Spellings(spellings=await to_thread(self._locate, request.ref, request.urls))

    async def Twins(self, request: pb.LocateRequest, context: object) -> pb.Spellings:
        twins = await to_thread(self._graph(request.ref).twins_among, Removed(request.urls))
        return pb.Spellings(spellings=(pb.Spelling(url=url, target=page) for url, page in twins))

    async def Sources(self, request: pb.SourcesRequest, context: object) -> pb.SourcesReply:
        graph = self._graph(request.ref)
        if request.HasField("node"):
            sources = await to_thread(graph.sources_of_node, request.node, request.limit)
        else:
            sources = await to_thread(graph.sources_of_url, request.url, request.limit)
        return pb.SourcesReply(**to_fields(sources))

    async def Ahead(self, request: pb.AheadRequest, context: object) -> pb.AheadReply:
        graph = self._graph(request.ref)
        return pb.AheadReply(nodes=await to_thread(graph.ahead_of, request.score, request.url))

    async def Column(
        self, request: pb.ColumnRequest, context: object
    ) -> AsyncIterator[pb.ColumnPiece]:
        graph = self._graph(request.ref)
        columns = (graph.graph if request.file == GraphTable.FILE else graph.urls).columns
        if request.column not in columns:
            raise UsageError(f"{columns.path} has no column {request.column!r}")
        column = await to_thread(columns.__getitem__, request.column)
        step = _PIECE_BYTES // column.itemsize
        for start in range(0, max(len(column), 1), step):
            yield pb.ColumnPiece(
                dtype=column.dtype.str, data=column[start : start + step].tobytes()
            )

    def _locate(self, ref: pb.ShardRef, urls: Sequence[str]) -> list[pb.Spelling]:
        if ref.snapshot == PROVISIONAL:  # it has only an index
            index = self._readers.index(ref.snapshot, ref.shard)
            return [pb.Spelling(asked=a, url=url) for a in urls for url in index.spellings_of(a)]
        graph = self._graph(ref)
        return [
            pb.Spelling(asked=asked, url=url, target=record.target)
            for asked in urls
            for url in graph.spellings_of(asked)
            if (record := graph.lookup(url)).node or record.target
        ]

    def _graph(self, ref: pb.ShardRef) -> StoredGraph:
        return self._readers.graph(ref.snapshot, ref.shard)
