"""Asks whether documents exist, without downloading them, under all the rules of a crawl."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from crawler.credentials import Credentials
from crawler.exchange import Appetite, Reply
from crawler.failures import Failure
from crawler.fetch import Fetcher
from crawler.permission import Permission
from crawler.robots import product_token
from webcore.plan import Plan
from webcore.records import MAX_REDIRECTS, HostLease, Outcome, Visit
from webcore.scope import Scopes
from webcore.tables import ENDLESS, redirect_problem
from webcore.urls import MAX_URL_LENGTH, host_key

_HEAD = Appetite(0, method="HEAD")
_FIRST_BYTES = Appetite(1)
_NO_HEAD_HERE = (400, 403, 405, 501)  # how servers turn down the method, and not the URL


async def check_documents(
    plan: Plan, urls: Iterable[str], progress: Callable[[int], None] = lambda done: None
) -> dict[str, Visit]:
    """DOCUMENT for each that exists, BROKEN or FAILED for each that does not, and any other
    outcome for one that may not be requested. Nothing that a server does makes it raise."""
    checker, found = _Checker(plan), dict[str, Visit]()
    by_host = defaultdict(list)
    for url in urls:
        by_host[host_key(url)].append(url)

    async def work_through(queue: Iterable[str]) -> None:
        for url in queue:
            found[url] = await checker.check(url)
            progress(len(found))

    queues = [iter(each) for each in by_host.values()] * plan.crawl.connections
    try:
        await asyncio.gather(*map(work_through, queues))
    finally:
        await checker.close()
    return found


class _Checker:
    """Each domain asks with its own credentials. Domains that share a host take turns at it."""

    def __init__(self, plan: Plan) -> None:
        self._scopes, configured = Scopes(plan.domains, plan.moved), Scopes(plan.domains)
        roots, token = plan.chosen_roots, product_token(plan.crawl.user_agent)
        self._fetchers = [
            Fetcher(plan.crawl, domain, roots, partial(self._want_baton, number))
            for number, domain in enumerate(plan.domains)
        ]
        self._credentials = [
            Credentials(domain, partial(_owns, configured, number), roots)
            for number, domain in enumerate(plan.domains)
        ]
        self._permissions = [
            Permission(fetcher, credentials, token)
            for fetcher, credentials in zip(self._fetchers, self._credentials, strict=True)
        ]
        self._holders: dict[str, Fetcher] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._handovers: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        for task in self._handovers:
            task.cancel()
        await asyncio.gather(*(fetcher.close() for fetcher in self._fetchers))

    async def check(self, url: str) -> Visit:
        path = [url]
        while len(path) <= MAX_REDIRECTS + 1:
            answer = await self._ask(path[-1])
            if isinstance(answer, Failure):
                detour = f"redirects to {path[-1]}: " if len(path) > 1 else ""
                return Visit(url, answer.outcome, detour + answer.reason, answer.status)
            if not answer.target:
                return Visit(url, Outcome.DOCUMENT, status=answer.status)
            if path.count(answer.target) > 1:  # one return may be a redirect that sets a cookie
                return Visit(url, Outcome.BROKEN, redirect_problem(ENDLESS))
            path.append(answer.target)
        return Visit(url, Outcome.BROKEN, redirect_problem(len(path)))

    async def _ask(self, url: str) -> Reply | Failure:
        domain = self._scopes.owner(url)
        if domain is None:
            return Failure(Outcome.OUT_OF_SCOPE, "outside every scope")
        if pattern := self._scopes.excluded(url, domain):
            return Failure(Outcome.EXCLUDED, f"excluded by {pattern}")
        if len(url) > MAX_URL_LENGTH:
            return Failure(Outcome.REFUSED, f"longer than {MAX_URL_LENGTH:,} characters")
        headers = self._credentials[domain].for_page(url)
        if objection := await self._permissions[domain].objection(url):
            return objection
        answer = await self._fetchers[domain].get(url, headers, _HEAD)
        if isinstance(answer, Failure) and answer.status in _NO_HEAD_HERE:
            answer = await self._fetchers[domain].get(url, headers, _FIRST_BYTES)
        return answer

    def _want_baton(self, domain: int, host: str) -> None:
        task = asyncio.create_task(self._hand_over(host, self._fetchers[domain]))
        self._handovers.add(task)
        task.add_done_callback(self._handovers.discard)

    async def _hand_over(self, host: str, fetcher: Fetcher) -> None:
        async with self._turns[host]:
            holder = self._holders.get(host)
            baton = await holder.host(host).release() if holder else HostLease(host)
            self._holders[host] = fetcher
            fetcher.host(host).grant(baton)


def _owns(scopes: Scopes, domain: int, url: str) -> bool:
    return scopes.owner(url) == domain
