"""The provisional snapshot's entry in the catalog, which also says how far the first crawl is."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec import json
from msgspec.structs import replace

from coordinator.events import CrawlProgress, Event, Listener
from coordinator.session import ClusterSession
from webcore.catalog import PROVISIONAL, Corpus, Manifest, Ranking
from webcore.errors import QuadrankError
from webcore.logs import timestamp

# Between reports of progress: a tenth of the crawl's age, within these seconds.
_LEAST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_UNRANKED = Ranking(rounds=0, converged=False, residual=0.0, toggling=0, damping=0.0, sweeps=0)


class ProvisionalSnapshot:
    """`corpus` has the crawl's domains and shards. Give `emit` to the crawl as its listener."""

    def __init__(
        self,
        session: ClusterSession,
        corpus: Corpus,
        stop_words: tuple[str, ...] | None,
        emit: Listener,
    ) -> None:
        self.encoded_stop_words = json.encode(stop_words)
        self._session, self._emit = session, emit
        self._new = Manifest(PROVISIONAL, timestamp(), corpus, 0, 0, _UNRANKED, stop_words)
        self._progress: dict[str, CrawlProgress] = {}

    def emit(self, event: Event) -> None:
        if isinstance(event, CrawlProgress):
            self._progress[event.domain] = event
        self._emit(event)

    async def enter(self) -> None:
        """Call it once every shard has its index."""
        if self._session.catalog.provisional is None:
            await self._session.update(provisional=self._new)

    @asynccontextmanager
    async def reporting(self) -> AsyncIterator[None]:
        """No update of the catalog is under way after this block, unless that raises."""
        ended = asyncio.Event()
        reporter = asyncio.create_task(self._report_until(ended))
        try:
            yield
            ended.set()
            await reporter
        finally:
            reporter.cancel()
            await asyncio.wait([reporter])

    async def _report_until(self, ended: asyncio.Event) -> None:
        began = time.monotonic()
        while not ended.is_set():
            pause = min(max((time.monotonic() - began) / 10, _LEAST_PAUSE), _LONGEST_PAUSE)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await ended.wait()
            old = self._session.catalog.provisional
            if old and (new := self._with_progress(old)) != old:
                with suppress(QuadrankError):  # the crawl itself notices a lost worker
                    await self._session.update(provisional=new)

    def _with_progress(self, manifest: Manifest) -> Manifest:
        """A resumed crawl counts from 0 again, while its index keeps what it had."""
        fetched = {name: each.fetched for name, each in self._progress.items()}
        domains = tuple(
            replace(d, pages=max(d.pages, fetched.get(d.name, 0))) for d in manifest.corpus.domains
        )
        if not any(fetched.values()):
            return manifest
        waiting = sum(each.waiting for each in self._progress.values())
        return replace(manifest, corpus=replace(manifest.corpus, domains=domains), waiting=waiting)
