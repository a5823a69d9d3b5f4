"""Link checking: whether documents exist, without downloading them, under a crawl's rules."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial

from crawler.download import Failure, Result
from crawler.visitor import Visitor
from webcore.host_leases import HostLeases
from webcore.plan import Plan
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.scope import Scopes
from webcore.tables import ENDLESS, redirect_problem
from webcore.urls import MAX_URL_LENGTH, host_key


async def check_documents(
    plan: Plan, urls: Iterable[str], progress: Callable[[int], None] = lambda done: None
) -> dict[str, Visit]:
    """The outcome of each URL: DOCUMENT if it exists, and BROKEN or FAILED if it does not.

    Any other outcome means that it may not be requested. No server can make this raise.
    """
    checker, found = _Checker(plan), dict[str, Visit]()
    by_host = defaultdict(list)
    for url in urls:
        by_host[host_key(url)].append(url)

    async def work_through(queue: Iterable[str]) -> None:
        for url in queue:
            found[url] = await checker.check(url)
            progress(len(found))

    queues = [iter(each) for each in by_host.values()] * plan.crawl.connections
    async with checker:
        await asyncio.gather(*map(work_through, queues))
    return found


class _Checker(AsyncExitStack):
    """One visitor for each domain, with its credentials. They share hosts as shards do."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._scopes, configured = Scopes(plan.domains, plan.moved), Scopes(plan.domains)
        self._leases = HostLeases(lambda n, lease: self._visitors[n].grant(lease), self._recall)
        self._visitors: list[Visitor] = []
        for number, domain in enumerate(plan.domains):
            owns, request = partial(configured.owns, number), partial(self._leases.request, number)
            self._visitors.append(Visitor(plan.crawl, domain, plan.chosen_roots, owns, request))
            self.push_async_exit(self._visitors[-1])

    def _recall(self, domain: int, host: str) -> None:
        async def hand_over() -> None:
            self._leases.release(await self._visitors[domain].release(host))

        self.callback(asyncio.create_task(hand_over()).cancel)

    async def check(self, url: str) -> Visit:
        path = [url]
        while len(path) <= MAX_REDIRECTS + 1:
            reply = await self._head(path[-1])
            if isinstance(reply, Failure):
                detour = f"redirects to {path[-1]}: " if len(path) > 1 else ""
                return Visit(url, reply.outcome, detour + reply.reason, reply.status)
            if not reply.target:
                return Visit(url, Outcome.DOCUMENT, status=reply.status)
            if path.count(reply.target) > 1:  # one return may be a redirect that sets a cookie
                return Visit(url, Outcome.BROKEN, redirect_problem(ENDLESS))
            path.append(reply.target)
        return Visit(url, Outcome.BROKEN, redirect_problem(len(path)))

    async def _head(self, url: str) -> Result:
        domain = self._scopes.owner(url)
        if domain is None:
            return Failure(Outcome.OUT_OF_SCOPE, "outside every scope")
        if pattern := self._scopes.excluded(url, domain):
            return Failure(Outcome.EXCLUDED, f"excluded by {pattern}")
        if len(url) > MAX_URL_LENGTH:
            return Failure(Outcome.REFUSED, f"longer than {MAX_URL_LENGTH:,} characters")
        return await self._visitors[domain].head(url)
