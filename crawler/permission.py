"""Fetches each origin's robots.txt once, and says whether a URL may be requested."""

import asyncio
import time
from collections import defaultdict

from crawler.credentials import Credentials
from crawler.exchange import Appetite, Reply
from crawler.failures import Failure
from crawler.fetch import OUTAGE, Fetcher
from crawler.pacing import MAX_PAUSE
from crawler.robots import MAX_ROBOTS_BYTES, RobotsFile, Rules, parse_robots
from webcore.records import Outcome
from webcore.urls import host_key, origin

MAX_ROBOTS_REDIRECTS = 10
ROBOTS_LIFETIME = 24 * 3600.0
ROBOTS_BACKOFF = 1.0  # seconds before asking again after a 5xx; it doubles

_APPETITE = Appetite(MAX_ROBOTS_BYTES + 1)  # one more, so that the parser knows it was cut
_SHOWN_RULE = 200


class Permission:
    def __init__(self, fetcher: Fetcher, credentials: Credentials, token: str) -> None:
        self._fetcher = fetcher
        self._credentials = credentials
        self._token = token
        self._known: dict[str, tuple[Rules | Failure, float]] = {}  # with the time of expiry
        self._asking: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def objection(self, url: str) -> Failure | None:
        """BLOCKED by a rule, or whatever keeps the whole origin from being crawled."""
        rules = await self.rules(origin(url))
        if isinstance(rules, Failure):
            return rules
        if rule := rules.forbidding(url):
            return Failure(Outcome.BLOCKED, f'robots.txt says "{rule[:_SHOWN_RULE]}"')
        if (delay := rules.file.crawl_delay) > MAX_PAUSE:
            return Failure(
                Outcome.FAILED,
                f"robots.txt sets a Crawl-delay of {delay:g} s, and the limit is {MAX_PAUSE:g} s; "
                f"give {self._token} a group of its own there",
            )
        return None

    async def rules(self, site: str) -> Rules | Failure:
        async with self._asking[site]:
            if site not in self._known or self._known[site][1] <= time.monotonic():
                found = await self._follow(f"{site}/robots.txt")
                if isinstance(found, Failure):
                    self._known[site] = _unreadable(found), time.monotonic() + OUTAGE
                else:
                    self._known[site] = Rules(found), time.monotonic() + ROBOTS_LIFETIME
                    if found.crawl_delay <= MAX_PAUSE:
                        pacer = self._fetcher.host(host_key(f"{site}/")).pacer
                        pacer.obey_crawl_delay(found.crawl_delay)
            return self._known[site][0]

    async def _follow(self, url: str) -> RobotsFile | Failure:
        """Redirects that lead nowhere count as no file, as the RFC allows."""
        seen: dict[str, RobotsFile] = {}
        for _ in range(MAX_ROBOTS_REDIRECTS + 1):
            if url in seen and not any(hop.sets_cookie for hop in seen.values()):
                break
            file = await self._file(url, again=url in seen)
            if isinstance(file, Failure) or not file.moved_to:
                return file
            seen[url], url = file, file.moved_to
        return RobotsFile()

    async def _file(self, url: str, again: bool) -> RobotsFile | Failure:
        """One hop. Answers travel with the host's baton, so other shards need not ask.

        Failures do not travel: they may come from this domain's own proxy or certificates.
        """
        host = self._fetcher.host(host_key(url))
        headers = self._credentials.for_site_file(url)

        def known() -> RobotsFile | None:
            file = None if again else host.robots_file(url)
            return None if file and file.needs_login and headers else file

        async with self._asking[url]:
            answer = await self._fetcher.get_unless(known, url, headers, _APPETITE, ROBOTS_BACKOFF)
            if isinstance(answer, RobotsFile):
                return answer
            if isinstance(answer, Reply):
                file = self._read(answer)
            elif answer.outcome is Outcome.BROKEN:
                file = RobotsFile(needs_login=answer.status in (401, 403) and not headers)
            else:
                return answer
            host.note_robots_file(url, file, ROBOTS_LIFETIME)
            return file

    def _read(self, reply: Reply) -> RobotsFile:
        if reply.target:
            return RobotsFile(moved_to=reply.target, sets_cookie=reply.sets_cookie)
        return parse_robots(reply.body or b"", self._token)


def _unreadable(failure: Failure) -> Failure:
    """A failure to connect says all there is to say; an answer must be traced to robots.txt."""
    if not failure.status:
        return Failure(failure.outcome, failure.reason)
    return Failure(Outcome.FAILED, f"robots.txt could not be read: {failure.reason}")
