"""What a robots.txt asks of one crawler (RFC 9309).

Protego matches the paths. The groups are chosen here, because Protego takes "User-agent: quad"
to mean Quadrank, and copies every rule for every agent that a group names.
"""

import codecs
import math
import re
from collections.abc import Iterator
from urllib.parse import quote

from msgspec import Struct
from protego import Protego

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


class RobotsFile(Struct, frozen=True, omit_defaults=True):
    """The part of one answer to a request for robots.txt that concerns this crawler."""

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


class Rules:
    def __init__(self, file: RobotsFile) -> None:
        self.file = file
        self._all = _matcher(file.allow, file.disallow)
        self._longest_first = tuple(sorted(file.disallow, key=len, reverse=True))
        self._parts: dict[tuple[int, int], Protego] = {}

    def forbidding(self, url: str) -> str:
        """The rule that forbids `url`, or "" if it may be requested."""
        if not self.file.disallow or self._all.can_fetch(url, "*"):
            return ""
        # Protego does not say which rule decided, so it is found by halving the list.
        start, end = 0, len(self._longest_first)
        while end - start > 1:
            middle = (start + end) // 2
            if self._part(start, middle).can_fetch(url, "*"):
                start = middle
            else:
                end = middle
        return f"Disallow: {self._longest_first[start]}"

    def _part(self, start: int, end: int) -> Protego:
        if (start, end) not in self._parts:
            self._parts[start, end] = _matcher((), self._longest_first[start:end])
        return self._parts[start, end]


def _matcher(allow: tuple[str, ...], disallow: tuple[str, ...]) -> Protego:
    lines = [f"Allow: {path}" for path in allow] + [f"Disallow: {path}" for path in disallow]
    return Protego.parse("\n".join(["User-agent: *", *lines]))
