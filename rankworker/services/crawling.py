"""The Crawling service."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import grpc
from msgspec import json

from rankworker.edits.visitors import Visitors
from rankworker.layout import COPIED, DataFolder
from rankworker.lease import Lease
from webcore.catalog import PROVISIONAL
from webcore.errors import UsageError
from webcore.memory import release_memory
from webcore.messages.crawl import CrawlCommand, CrawlStatus, OpenCrawl
from webcore.plan import Router, router_for
from webcore.stubs import crawling_pb2 as pb
from webcore.stubs.crawling_pb2_grpc import CrawlingServicer
from webcore.wire.convert import from_message, to_fields

if TYPE_CHECKING:
    from rankworker.crawling.provisional import ProvisionalIndex

_log = logging.getLogger("quadrank.worker")

Context = grpc.aio.ServicerContext[Any, Any]


class CrawlingService(CrawlingServicer):
    def __init__(self, data: DataFolder, lease: Lease, visitors: Visitors) -> None:
        self._data, self._lease, self._visitors = data, lease, visitors
        self._journal_locks: dict[str, asyncio.Lock] = {}
        self._provisional_turn = asyncio.Lock()

    async def Crawl(self, commands: AsyncIterator[pb.Order], context: Context) -> None:  # type: ignore[override]
        from rankworker.crawling.session import CrawlSession  # a worker that only serves skips it

        first = from_message(await anext(commands), CrawlCommand)
        if not (opening := first.open):
            raise UsageError("a crawl's first order must be an opening")
        router = router_for(opening.plan)
        name = router.shard_names[opening.shard]
        folders = self._data.crawl(name, opening.crawl), self._data.crawl(name, opening.previous)

        async def send(status: CrawlStatus) -> None:
            self._lease.check(opening.lease)
            await context.write(pb.News(**to_fields(status)))

        async with self._journal_locks.setdefault(name, asyncio.Lock()):
            self._lease.check(opening.lease)
            _log.info("crawl opened", extra={"fields": {"shard": name, "crawl": opening.crawl}})
            if (folders[0] / COPIED).exists():  # the catalog never listed it, and it cannot resume
                await asyncio.to_thread(shutil.rmtree, folders[0], ignore_errors=True)
            provisional = await self._provisional_index(router, opening)
            session = await CrawlSession.open(router, opening, *folders)
            if provisional:
                session.fill(provisional, self._provisional_turn)
            session.apply(first)
            later = (from_message(each, CrawlCommand) async for each in commands)
            pages = await session.run(later, send, self._visitors.sharing(name, session.visitor))
            del session, provisional
            release_memory(pages)

    async def _provisional_index(
        self, router: Router, opening: OpenCrawl
    ) -> "ProvisionalIndex | None":
        if not opening.provisional:
            return None
        from rankworker.crawling.provisional import ProvisionalIndex

        folder = self._data.snapshot(router.shard_names[opening.shard], PROVISIONAL)
        stop_words = json.decode(opening.provisional, type=tuple[str, ...] | None)
        return await asyncio.to_thread(ProvisionalIndex, folder, stop_words, router, opening.shard)
