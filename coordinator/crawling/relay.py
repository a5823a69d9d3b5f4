"""The coordinator's crawl streams, one to each shard, and the relay between them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

import grpc

from webcore.errors import WorkerLostError
from webcore.host_leases import HostLeases
from webcore.messages.crawl import (
    CrawlCommand,
    CrawlStatus,
    CrawlSummary,
    DiscoveredUrl,
    OpenCrawl,
    Probe,
    ProbeKind,
    ProbeResult,
)
from webcore.stubs import crawling_pb2 as pb
from webcore.stubs.crawling_pb2_grpc import CrawlingStub
from webcore.wire.client import Worker
from webcore.wire.cluster import together
from webcore.wire.convert import from_message, to_fields

SILENCE_SECONDS = 600.0  # keepalive notices a dead worker long before; this is for a stuck one


class CrawlStream:
    """The gRPC stream to one crawling shard. Commands are batched while one is being sent."""

    def __init__(self, worker: Worker, opening: OpenCrawl) -> None:
        self.status = CrawlStatus()
        self._worker = worker
        self._next = CrawlCommand(open=opening)
        self._has_next = asyncio.Event()
        self._has_next.set()
        self._sent = 0

    def command(self) -> CrawlCommand:
        """The command that is sent next. Add to it at once, before any await."""
        self._has_next.set()
        return self._next

    def discover(self, url: DiscoveredUrl) -> None:
        """A busy shard gets these after its next status, in one command for all their finders."""
        self._next.discovered.append(url)
        if self.status.idle or url.urgent:
            self._has_next.set()

    @property
    def is_idle(self) -> bool:
        status = self.status
        return status.idle and status.commands_done == self._sent and not self._has_next.is_set()

    async def run(self, on_status: Callable[[CrawlStatus], None]) -> None:
        """Send commands and receive statuses until the shard has sent its summary."""
        worker = self._worker
        call = CrawlingStub(worker.channel).Crawl(metadata=worker.metadata)
        sender = asyncio.create_task(self._send(call.write))
        try:
            while not self.status.summary:
                with worker.translating_errors():
                    async with asyncio.timeout(SILENCE_SECONDS):
                        message = await call.read()
                if not isinstance(message, pb.News):
                    raise WorkerLostError(f"worker {worker.address} ended its crawl early")
                self.status = from_message(message, CrawlStatus)
                if self._next.discovered:
                    self._has_next.set()
                on_status(self.status)
        except TimeoutError:
            raise WorkerLostError(f"worker {worker.address} has gone silent") from None
        finally:
            sender.cancel()
            call.cancel()

    async def _send(self, write: Callable[[pb.Order], Awaitable[None]]) -> None:
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # `run` reports why
            while await self._has_next.wait():
                self._has_next.clear()
                command, self._next = self._next, CrawlCommand()
                self._sent += 1
                await write(pb.Order(**to_fields(command)))


class Relay:
    """Routes discovered URLs, transfers and host leases between shards, and detects termination."""

    def __init__(self, streams: Sequence[CrawlStream], on_status: Callable[[int], None]) -> None:
        self.streams = streams
        self.cookie_redirects: list[str] = []
        self._on_status = on_status
        self._leases = HostLeases(
            grant=lambda shard, lease: streams[shard].command().grants.append(lease),
            recall=lambda shard, host: streams[shard].command().recalls.append(host),
        )
        self._probe_ids = count()
        self._pending_probes: dict[int, asyncio.Future[ProbeResult]] = {}
        self._received = asyncio.Event()

    async def run(self, control: Awaitable[None]) -> list[CrawlSummary]:
        """Keep the streams open while `control` directs the crawl and tells them to finish."""
        readers = [stream.run(partial(self._receive, n)) for n, stream in enumerate(self.streams)]
        await together([control, *readers])
        return [stream.status.summary for stream in self.streams if stream.status.summary]

    def forward(self, url: DiscoveredUrl) -> None:
        self.streams[url.shard].command().discovered.append(url)

    async def probe(self, shard: int, kind: ProbeKind, url: str, peek: bool = False) -> ProbeResult:
        probe_id = next(self._probe_ids)
        result = self._pending_probes[probe_id] = asyncio.Future[ProbeResult]()
        self.streams[shard].command().probes.append(Probe(probe_id, kind, url, peek))
        return await result

    async def wait_until_idle(self) -> None:
        """Wait until every shard is idle and nothing is in transit."""
        while not all(stream.is_idle for stream in self.streams):
            self._received.clear()
            await self._received.wait()

    def _receive(self, shard: int, status: CrawlStatus) -> None:
        for url in status.discovered:
            self.streams[url.shard].discover(url)
        for piece in status.transfers:
            self.streams[piece.shard].command().transfers.append(piece)
        for lease in status.released:
            self._leases.release(lease)
        for host in status.lease_requests:
            self._leases.request(shard, host)
        for result in status.probe_results:
            if not (waiting := self._pending_probes.pop(result.id)).done():
                waiting.set_result(result)
        self.cookie_redirects += status.cookie_redirects
        self._on_status(shard)
        self._received.set()
