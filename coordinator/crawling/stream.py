"""The stream to one crawling shard."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import grpc

from webcore.errors import WorkerLostError
from webcore.messages.crawl import CrawlCommand, CrawlStatus, OpenCrawl
from webcore.stubs import crawling_pb2 as pb
from webcore.stubs.crawling_pb2_grpc import CrawlingStub
from webcore.wire.client import Worker
from webcore.wire.convert import from_message, to_fields

SILENCE_SECONDS = 600.0  # keepalive notices a dead worker long before; this is for a stuck one


class CrawlStream:
    def __init__(self, worker: Worker, opening: OpenCrawl) -> None:
        self.news = CrawlStatus()
        self._worker = worker
        self._next = CrawlCommand(opening=opening)
        self._has_next = asyncio.Event()
        self._has_next.set()
        self._sent = 0

    def order(self) -> CrawlCommand:
        """The order that goes out next, to be added to at once."""
        self._has_next.set()
        return self._next

    @property
    def is_idle(self) -> bool:
        news = self.news
        return news.idle and news.orders_done == self._sent and not self._has_next.is_set()

    async def converse(self, on_news: Callable[[CrawlStatus], None]) -> None:
        """Until the shard has sealed its crawl."""
        worker = self._worker
        call = CrawlingStub(worker.channel).Crawl(metadata=worker.metadata)
        sender = asyncio.create_task(self._send(call.write))
        try:
            while not self.news.sealed:
                with worker.translating_errors():
                    message = await asyncio.wait_for(call.read(), SILENCE_SECONDS)
                if not isinstance(message, pb.News):
                    raise WorkerLostError(f"worker {worker.address} ended its crawl early")
                self.news = from_message(message, CrawlStatus)
                on_news(self.news)
        except TimeoutError:
            raise WorkerLostError(f"worker {worker.address} has gone silent") from None
        finally:
            sender.cancel()
            call.cancel()

    async def _send(self, write: Callable[[pb.Order], Awaitable[None]]) -> None:
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # the reader tells why
            while await self._has_next.wait():
                self._has_next.clear()
                order, self._next = self._next, CrawlCommand()
                self._sent += 1
                await write(pb.Order(**to_fields(order)))
