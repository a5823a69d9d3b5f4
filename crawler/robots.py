"""robots.txt (RFC 9309): parsing, matching, and a cache that fetches it for each origin."""

import asyncio
import codecs
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote, unquote_to_bytes

from msgspec import Raw, Struct, msgpack

from crawler.auth import DomainAuth
from crawler.download import Failure, Reply, Request
from crawler.fetch import OUTAGE, Fetcher
from crawler.pacing import MAX_PAUSE
from webcore.records import Outcome
from webcore.urls import host_key, origin

MAX_ROBOTS_BYTES = 500 << 10

_TOKEN = re.compile(r"[\w-]+", re.ASCII)
_COMPATIBLE = re.compile(r"compatible;\s*([\w-]+)", re.ASCII)
# The colon may be missing, and common misspellings are understood.
_RECORD = re.compile(
    rb"(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    rb"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s|$)",
    re.IGNORECASE,
)
_PRINTABLE_ASCII = bytes(range(0x21, 0x7F))
# Escapes that mean something else than their character. All others are compared decoded.
_KEPT_ESCAPE = re.compile("(%2F|%3F|%25)", re.IGNORECASE)
_PLAIN = _PRINTABLE_ASCII.translate(None, b"%*$")
_NOT_PLAIN = re.compile(f"[^{re.escape(_PLAIN.decode())}]")

MAX_ROBOTS_REDIRECTS = 10
ROBOTS_LIFETIME = 24 * 3600.0
ROBOTS_BACKOFF = 1.0  # seconds before asking again after a 5xx; it doubles

_SHOWN_RULE = 200


class RobotsFile(Struct, frozen=True, omit_defaults=True):
    """One response for robots.txt, reduced to what concerns this crawler."""

    allow: tuple[str, ...] = ()
    disallow: tuple[str, ...] = ()
    crawl_delay: float = 0.0
    sitemaps: tuple[str, ...] = ()
    moved_to: str = ""
    sets_cookie: bool = False
    needs_login: bool = False  # it was withheld from a request that had no credentials


def product_token(user_agent: str) -> str:
    """The name that robots rules address: "quadrank" for "Quadrank/0.1"."""
    if found := _COMPATIBLE.search(user_agent):
        return found[1].lower()
    found = _TOKEN.search(user_agent)
    return found[0].lower() if found else ""


def parse_robots(body: bytes, token: str) -> RobotsFile:
    """Merge the groups that name `token`, or else those for `*`."""
    groups: dict[str, list[tuple[str, str]]] = {}
    agents: set[str] = set()
    sitemaps = []
    in_rules = False
    for field, value in _records(body):
        if field == "sitemap":
            sitemaps.append(value)
        elif field == "agent":
            if in_rules:
                agents, in_rules = set(), False
            named = _TOKEN.match(value)
            agent = named[0].lower() if named else value.partition("%20")[0]
            if agent in (token, "*"):
                agents.add(agent)
                groups.setdefault(agent, [])
        else:
            in_rules = True
            for agent in agents:
                groups[agent].append((field, value))
    records = groups.get(token, groups.get("*", []))

    def values(wanted: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(value for field, value in records if field == wanted and value))

    delay = max(map(_seconds, values("delay")), default=0.0)
    return RobotsFile(values("allow"), values("disallow"), delay, tuple(filter(None, sitemaps)))


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    """Fields and their values, in which every byte that is not printable ASCII is escaped."""
    if len(body) > MAX_ROBOTS_BYTES:  # half a rule would mean something else
        body = body[: max(body.rfind(end, 0, MAX_ROBOTS_BYTES + 1) for end in b"\r\n") + 1]
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = body.decode("utf-16", "replace").encode()
    for byte in codecs.BOM_UTF8:
        body = body.removeprefix(bytes([byte]))
    for line in body.splitlines():
        line = line.partition(b"#")[0].strip()
        if found := _RECORD.match(line):
            yield found.lastgroup or "", quote(line[found.end() :].strip(), _PRINTABLE_ASCII)


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        return 0.0
    return seconds if 0 < seconds < math.inf else 0.0


class _Rule:
    def __init__(self, pattern: str, allows: bool) -> None:
        self.pattern, self.allows = pattern, allows
        self._is_anchored = pattern.endswith("$")
        self.parts = [_normalised(part) for part in pattern.removesuffix("$").split("*")]
        self.octets = len("*".join(self.parts)) + self._is_anchored

    def matches(self, path: str) -> bool:
        """`path` starts with the first part. The others are taken at their first places."""
        first, *rest = self.parts
        position = len(first)
        for part in rest:
            if (position := path.find(part, position)) < 0:
                return False
            position += len(part)
        if not self._is_anchored:
            return True
        return path.endswith(rest[-1]) if rest else position == len(path)


def _normalised(text: str) -> str:
    """One spelling of a path and query, in which a literal `*` or `$` is escaped."""
    if not _NOT_PLAIN.search(text):
        return text
    parts = _KEPT_ESCAPE.split(text)
    return "".join(
        part.upper() if position % 2 else quote(unquote_to_bytes(part), _PLAIN)
        for position, part in enumerate(parts)
    )


class RobotsRules:
    """The matching rule with the most octets decides, and `Allow` wins a tie."""

    def __init__(self, file: RobotsFile) -> None:
        self.file = file
        rules = [_Rule(each, allows=True) for each in file.allow]
        rules += [_Rule(each, allows=False) for each in file.disallow]
        self._rules = sorted(rules, key=lambda rule: -rule.octets)
        self._blocked_starts = tuple(rule.parts[0] for rule in rules if not rule.allows)

    def blocking_rule(self, url: str) -> str:
        """The rule that forbids `url`, or "" if it may be requested."""
        path = _normalised(url[len(origin(url)) :]) if self.file.disallow else ""
        if path == "/robots.txt" or not path.startswith(self._blocked_starts):
            return ""
        for rule in self._rules:
            if path.startswith(rule.parts[0]) and rule.matches(path):
                return "" if rule.allows else f"Disallow: {rule.pattern}"
        return ""


class RobotsCache:
    """Fetches each origin's robots.txt once, and says whether a URL may be requested."""

    def __init__(self, fetcher: Fetcher, auth: DomainAuth, token: str) -> None:
        self._fetcher = fetcher
        self._auth = auth
        self._token = token
        self._by_origin: dict[str, tuple[RobotsRules | Failure, float]] = {}  # with the expiry
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def check(self, url: str) -> Failure | None:
        """None if `url` is allowed; else BLOCKED, or the failure that shuts out its origin."""
        rules, expiry = self._by_origin.get(site := origin(url), (None, 0.0))
        if rules is None or expiry <= time.monotonic():
            rules = await self.rules(site)
        if isinstance(rules, Failure):
            return rules
        if rule := rules.blocking_rule(url):
            return Failure(Outcome.BLOCKED, f'robots.txt says "{rule[:_SHOWN_RULE]}"')
        if (delay := rules.file.crawl_delay) > MAX_PAUSE:
            return Failure(
                Outcome.FAILED,
                f"robots.txt sets a Crawl-delay of {delay:g} s, and the limit is {MAX_PAUSE:g} s; "
                f"give {self._token} a group of its own there",
            )
        return None

    def forget_failure(self, site: str) -> None:
        if site in self._by_origin and isinstance(self._by_origin[site][0], Failure):
            del self._by_origin[site]

    async def rules(self, site: str) -> RobotsRules | Failure:
        async with self._locks[site]:
            if site not in self._by_origin or self._by_origin[site][1] <= time.monotonic():
                found = await self._fetch(f"{site}/robots.txt")
                if isinstance(found, Failure):
                    self._by_origin[site] = _unreadable(found), time.monotonic() + OUTAGE
                else:
                    self._by_origin[site] = RobotsRules(found), time.monotonic() + ROBOTS_LIFETIME
                    if found.crawl_delay <= MAX_PAUSE:
                        pacer = self._fetcher.host(host_key(f"{site}/")).pacer
                        pacer.obey_crawl_delay(found.crawl_delay)
            return self._by_origin[site][0]

    async def _fetch(self, url: str) -> RobotsFile | Failure:
        """Fetch robots.txt through its redirects. A loop counts as no file, as the RFC allows."""
        seen: dict[str, RobotsFile] = {}
        for _ in range(MAX_ROBOTS_REDIRECTS + 1):
            if url in seen and not any(hop.sets_cookie for hop in seen.values()):
                break
            file = await self._fetch_hop(url, again=url in seen)
            if isinstance(file, Failure) or not file.moved_to:
                return file
            seen[url], url = file, file.moved_to
        return RobotsFile()

    async def _fetch_hop(self, url: str, again: bool) -> RobotsFile | Failure:
        """Fetch one hop. The result is cached in the host lease, for the other shards.

        Failures are not cached there: they may come from this domain's own proxy or certificates.
        """
        host = self._fetcher.host(host_key(url))
        headers = self._auth.for_site_file(url)
        request = Request(url, headers, MAX_ROBOTS_BYTES + 1)  # the parser must see that it was cut

        def cached() -> RobotsFile | None:
            if again or (raw := host.cached_robots(url)) is None:
                return None
            file = msgpack.decode(raw, type=RobotsFile)
            return None if file.needs_login and headers else file

        async with self._locks[url]:
            result = await self._fetcher.fetch_unless(cached, request, ROBOTS_BACKOFF)
            if isinstance(result, RobotsFile):
                return result
            if isinstance(result, Reply) and result.target:
                file = RobotsFile(moved_to=result.target, sets_cookie=result.sets_cookie)
            elif isinstance(result, Reply):
                file = parse_robots(result.body or b"", self._token)
            elif result.outcome is Outcome.BROKEN:
                file = RobotsFile(needs_login=result.status in (401, 403) and not headers)
            else:
                return result
            host.cache_robots(url, Raw(msgpack.encode(file)), ROBOTS_LIFETIME)
            return file


def _unreadable(failure: Failure) -> Failure:
    """A connection error is reported as it is; an HTTP error is attributed to robots.txt."""
    if not failure.status:
        return Failure(failure.outcome, failure.reason, is_absent=failure.is_absent)
    return Failure(Outcome.FAILED, f"robots.txt could not be read: {failure.reason}")
