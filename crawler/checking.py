"""Link checking: whether documents exist, without downloading them, under a crawl's rules."""

import asyncio
import resource
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial

from crawler.download import Failure, LocalShortage, Result
from crawler.visitor import Visitor
from webcore.files import allow_many_open_files
from webcore.host_leases import HostLeases
from webcore.plan import Plan
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.scope import Scopes
from webcore.tables import ENDLESS, redirect_problem
from webcore.urls import MAX_URL_LENGTH, host_key

MAX_HOSTS = 256  # that are asked at one time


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

    async def work_through(queue: Iterable[str], asked: set[tuple[int, str]]) -> None:
        for url in queue:
            found[url] = await checker.check(url, asked)
            progress(len(found))

    async def take_hosts(hosts: Iterable[list[str]]) -> None:
        for host_urls in hosts:
            queue, asked = iter(host_urls), set[tuple[int, str]]()
            async with asyncio.TaskGroup() as tasks:
                for _ in range(plan.crawl.connections):
                    tasks.create_task(work_through(queue, asked))
            await checker.disconnect(asked)

    hosts = iter(by_host.values())
    try:
        async with checker, asyncio.TaskGroup() as tasks:
            for _ in range(_hosts_at_once(plan.crawl.connections)):
                tasks.create_task(take_hosts(hosts))
    except* LocalShortage as group:
        cause: BaseException = group
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        raise cause from None
    return found


def _hosts_at_once(connections: int) -> int:
    """As many as need a quarter of the open files that are allowed. Redirects may need more."""
    allow_many_open_files()
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_HOSTS if limit < 0 else max(1, min(limit // (4 * connections), MAX_HOSTS))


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

    async def disconnect(self, asked: set[tuple[int, str]]) -> None:
        for domain, host in asked:
            await self._visitors[domain].fetcher.host(host).connections.close()

    async def check(self, url: str, asked: set[tuple[int, str]]) -> Visit:
        """Adds each domain and host that it asks to `asked`."""
        path = [url]
        while len(path) <= MAX_REDIRECTS + 1:
            reply = await self._head(path[-1], asked)
            if isinstance(reply, Failure):
                detour = f"redirects to {path[-1]}: " if len(path) > 1 else ""
                return Visit(url, reply.outcome, detour + reply.reason, reply.status)
            if not reply.target:
                return Visit(url, Outcome.DOCUMENT, status=reply.status)
            if path.count(reply.target) > 1:  # one return may be a redirect that sets a cookie
                return Visit(url, Outcome.BROKEN, redirect_problem(ENDLESS))
            path.append(reply.target)
        return Visit(url, Outcome.BROKEN, redirect_problem(len(path)))

    async def _head(self, url: str, asked: set[tuple[int, str]]) -> Result:
        domain = self._scopes.owner(url)
        if domain is None:
            return Failure(Outcome.OUT_OF_SCOPE, "outside every scope")
        if pattern := self._scopes.excluded(url, domain):
            return Failure(Outcome.EXCLUDED, f"excluded by {pattern}")
        if len(url) > MAX_URL_LENGTH:
            return Failure(Outcome.REFUSED, f"longer than {MAX_URL_LENGTH:,} characters")
        asked.add((domain, host_key(url)))
        return await self._visitors[domain].head(url)
