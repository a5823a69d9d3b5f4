"""The visitor that a refresh fetches with: that of a running crawl, or else one of its own."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from webcore.plan import Plan, Router
from webcore.records import HostLease

if TYPE_CHECKING:
    from crawler.pacing import PacerState
    from crawler.visitor import Visitor

Result = TypeVar("Result")


class Visitors:
    """One for a worker. It remembers each host's pace from one refresh to the next."""

    def __init__(self) -> None:
        self._crawling: dict[str, tuple[Visitor, set[asyncio.Task[object]]]] = {}
        self._paces: dict[str, tuple[PacerState, float]] = {}  # with the time when it was taken

    @property
    def crawling(self) -> list[str]:
        return list(self._crawling)

    @contextmanager
    def sharing(self, shard: str, visitor: "Visitor") -> Iterator[None]:
        """Lend a crawl's visitor. Refreshes that still use it at the end start again."""
        _, borrowers = self._crawling[shard] = visitor, set()
        try:
            yield
        finally:
            del self._crawling[shard]
            for task in borrowers:
                task.cancel()
            for host, pace in visitor.fetcher.paces().items():
                self._paces[host] = pace, time.monotonic()

    async def fetch(
        self,
        router: Router,
        shard: int,
        leases: Sequence[HostLease],
        work: Callable[["Visitor"], Awaitable[Result]],
    ) -> tuple[Result, list[HostLease]]:
        """Run `work`. `leases` carry the hosts' state from the last shard, and on to the next."""
        while lent := self._crawling.get(router.shard_names[shard]):
            visitor, borrowers = lent
            borrowers.add(task := asyncio.create_task(_urgently(work, visitor)))
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
                borrowers.discard(task)
            if not task.cancelled():
                return task.result(), list(leases)
        return await self._fetch_alone(router, shard, {each.host: each for each in leases}, work)

    async def _fetch_alone(
        self,
        router: Router,
        shard: int,
        leases: dict[str, HostLease],
        work: Callable[["Visitor"], Awaitable[Result]],
    ) -> tuple[Result, list[HostLease]]:
        from crawler.visitor import Visitor

        def grant(host: str) -> None:
            if host not in leases and host in self._paces:
                visitor.fetcher.host(host).pacer.restore(*self._paces[host])
            visitor.grant(leases.get(host) or HostLease(host))

        def request(host: str) -> None:
            asyncio.get_running_loop().call_soon(grant, host)

        plan, number = router.plan, router.domain_of[shard]
        unmoved = Router(Plan(plan.domains, plan.crawl))  # credentials do not follow a root
        owns = partial(unmoved.scopes.owns, number)
        visitor = Visitor(plan.crawl, plan.domains[number], plan.chosen_roots, owns, request)
        async with visitor:
            try:
                result = await work(visitor)
            finally:
                paces = visitor.fetcher.paces()
                self._paces |= {host: (pace, time.monotonic()) for host, pace in paces.items()}
            leases |= {host: visitor.fetcher.host(host).lease() for host in paces}
        return result, list(leases.values())


async def _urgently(work: Callable[["Visitor"], Awaitable[Result]], visitor: "Visitor") -> Result:
    from crawler.hosts import is_urgent

    is_urgent.set(True)
    return await work(visitor)
