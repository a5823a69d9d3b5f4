"""Visitors without a cluster: a referee hands the host leases round, as the coordinator does."""

import asyncio
import functools
from collections import defaultdict

from crawler.visitor import Visitor
from webcore.records import HostLease
from webcore.settings import CrawlSettings, Domain


def asynchronous(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        return asyncio.run(test(*args, **kwargs))

    return run


class Referee:
    def __init__(self):
        self.grants = []  # (host, visitor)
        self._holders = {}
        self._locks = defaultdict(asyncio.Lock)
        self._tasks = set()

    def visitor(self, root, *, owns=None, roots=None, domain=None, **crawl):
        """`domain` and `crawl` are settings. By default the scope is all that starts as `root`."""

        def request_lease(host):
            self._tasks.add(asyncio.create_task(self._hand_over(host, visitor)))

        visitor = Visitor(
            CrawlSettings(**crawl),
            Domain(root, root, **(domain or {})),
            roots or [root],
            owns or (lambda url: url.startswith(root)),
            request_lease,
        )
        return visitor

    async def _hand_over(self, host, visitor):
        async with self._locks[host]:
            holder = self._holders.get(host)
            lease = await holder.release(host) if holder else HostLease(host)
            self._holders[host] = visitor
            self.grants.append((host, visitor))
            visitor.grant(lease)


def lone_visitor(root, **settings):
    return Referee().visitor(root, **settings)


def visit_each(site, *paths, **settings):
    """The (visit, page) of each path or URL, asked for one after the other by one visitor."""

    async def run():
        async with lone_visitor(site.url("/"), **settings) as visitor:
            return [
                await visitor.visit(site.url(path) if path.startswith("/") else path)
                for path in paths
            ]

    return asyncio.run(run())


def visit_one(site, path="/", **settings):
    return visit_each(site, path, **settings)[0]
