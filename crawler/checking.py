"""Link checking: whether files and pages exist, without downloading them, under a crawl's rules."""

import asyncio
import resource
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial

from msgspec.structs import replace

from crawler.download import REDIRECTS, Failure, LocalShortage, Result
from crawler.extraction.headers import content_type
from crawler.pacing import DEFAULT_RATE
from crawler.visitor import Visitor
from webcore.files import allow_many_open_files
from webcore.host_leases import HostLeases
from webcore.plan import Plan
from webcore.records import MAX_REDIRECTS, FileType, Outcome, Visit
from webcore.scope import Scopes
from webcore.settings import CrawlSettings, Domain
from webcore.tables import ENDLESS, redirect_problem
from webcore.urls import MAX_URL_LENGTH, host_key

MAX_HOSTS = 256  # that are asked at one time

_GUEST_CONNECTIONS = 2
_GONE = (404, 410)
_SERVER_FAULTS = (500, 502, 504)  # not 503, which bot checks answer with


async def check_urls(
    plan: Plan,
    urls: Iterable[str],
    may_leave: Callable[[str], bool] = lambda url: False,
    progress: Callable[[int], None] = lambda done: None,
) -> dict[str, Visit]:
    """The outcome of each URL: DOCUMENT if it exists, and BROKEN or FAILED if it does not.

    Any other outcome says why that is unknown. A URL outside every scope is asked for only if
    `may_leave` accepts it. No server can make this raise.
    """
    checker, found = _Checker(plan, may_leave), dict[str, Visit]()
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
    """One visitor for each domain, with its credentials. They share hosts as shards do.

    The last visitor has none, and asks for what is outside every scope.
    """

    def __init__(self, plan: Plan, may_leave: Callable[[str], bool]) -> None:
        super().__init__()
        self._may_leave, self._outside = may_leave, len(plan.domains)
        self._scopes, configured = Scopes(plan.domains, plan.moved), Scopes(plan.domains)
        self._leases = HostLeases(lambda n, lease: self._visitors[n].grant(lease), self._recall)
        self._visitors: list[Visitor] = []
        for number, domain in enumerate(plan.domains):
            owns, request = partial(configured.owns, number), partial(self._leases.request, number)
            self._visitors.append(Visitor(plan.crawl, domain, plan.chosen_roots, owns, request))
        request = partial(self._leases.request, self._outside)
        self._visitors.append(Visitor(*_as_guest(plan), plan.chosen_roots, _never, request))
        for visitor in self._visitors:
            self.push_async_exit(visitor)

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
                is_page = "html" in content_type(reply.headers).partition(";")[0].lower()
                file_type: FileType | None = "html" if is_page else None
                return Visit(url, Outcome.DOCUMENT, status=reply.status, file_type=file_type)
            if path.count(reply.target) > 1:  # one return may be a redirect that sets a cookie
                return Visit(url, Outcome.BROKEN, redirect_problem(ENDLESS))
            path.append(reply.target)
        return Visit(url, Outcome.BROKEN, redirect_problem(len(path)))

    async def _head(self, url: str, asked: set[tuple[int, str]]) -> Result:
        domain = self._scopes.owner(url)
        if domain is None and not self._may_leave(url):
            return Failure(Outcome.OUT_OF_SCOPE, "outside every scope")
        if domain is not None and (pattern := self._scopes.excluded(url, domain)):
            return Failure(Outcome.EXCLUDED, f"excluded by {pattern}")
        if len(url) > MAX_URL_LENGTH:
            return Failure(Outcome.REFUSED, f"longer than {MAX_URL_LENGTH:,} characters")
        number = self._outside if domain is None else domain
        asked.add((number, host_key(url)))
        result = await self._visitors[number].head(url)
        return _judged(result) if domain is None and isinstance(result, Failure) else result


def _as_guest(plan: Plan) -> tuple[CrawlSettings, Domain]:
    """A high rate was chosen for the owner's servers, so others never get more than the default."""
    crawl, first = plan.crawl, plan.domains[0]
    rate = crawl.rate if crawl.rate and crawl.rate < DEFAULT_RATE else None
    proxy = first.proxy if all(each.proxy == first.proxy for each in plan.domains) else ""
    connections, retries = min(crawl.connections, _GUEST_CONNECTIONS), min(crawl.retries, 1)
    crawl = replace(crawl, rate=rate, connections=connections, retries=retries)
    return crawl, Domain("", first.root, ca_pem=first.ca_pem, proxy=proxy)


def _never(url: str) -> bool:
    return False


def _judged(failure: Failure) -> Failure:
    """Many sites turn robots away and serve people, so few failures prove a link dead."""
    if failure.status in _GONE or failure.status in _SERVER_FAULTS or failure.is_absent:
        return failure
    if failure.outcome is Outcome.BLOCKED or failure.status not in (0, *REDIRECTS):
        return Failure(Outcome.BLOCKED, f"refuses robots: {failure.reason}", failure.status)
    return Failure(Outcome.UNVISITED, failure.reason)
