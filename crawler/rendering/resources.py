"""Which of a page's requests are fetched, within which limits, and what the browser is told."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, NamedTuple

from crawler.download import Failure, Result
from webcore.plaintext import printable
from webcore.records import Outcome
from webcore.urls import MAX_URL_LENGTH, canonical, host_key

MAX_REQUESTS = 100  # distinct ones, of one page
MAX_RESOURCE_BYTES = 16 << 20
MAX_TOTAL_BYTES = 64 << 20  # of one page's resources, and of the cache of scripts

_FETCHED_TYPES = ("Script", "XHR", "Fetch")
_SHOWN_URL = 200
# The fetcher sets these itself, and keeps the cookies.
_OWN_REQUEST_HEADERS = (
    *("accept-encoding", "connection", "content-length", "cookie", "host", "if-", "proxy-"),
    *("range", "sec-", "transfer-encoding", "user-agent"),
)
_PASSED_RESPONSE_HEADERS = ("access-control-", "content-type", "link", "x-")

Headers = list[tuple[str, str]]
# Fetches a URL with these headers, under all of the crawl's rules.
Fetch = Callable[[str, Mapping[str, str]], Coroutine[Any, Any, Result]]


class Response(NamedTuple):
    """An answer for the browser."""

    status: int
    headers: Headers
    body: bytes = b""


class ScriptCache:
    """The scripts that a domain's pages share, so that a crawl fetches each once."""

    def __init__(self) -> None:
        self._fetches: dict[tuple[str, str], asyncio.Future[Result]] = {}
        self._bytes = 0

    async def fetch(self, fetch: Fetch, url: str, headers: Mapping[str, str]) -> Result:
        key = url, headers.get("origin", "")  # the answer's CORS headers may depend on it
        if key not in self._fetches:
            self._fetches[key] = asyncio.ensure_future(self._fill(key, fetch(url, headers)))
        return await asyncio.shield(self._fetches[key])

    async def _fill(self, key: tuple[str, str], fetching: Awaitable[Result]) -> Result:
        result = await fetching
        if isinstance(result, Failure) and result.outcome is Outcome.FAILED:
            self._fetches.pop(key, None)
            return result
        self._bytes += len(key[0]) + (0 if isinstance(result, Failure) else len(result.body or b""))
        if self._bytes > MAX_TOTAL_BYTES:
            self._fetches, self._bytes = {}, 0
        return result


class Resources:
    """The requests of one page. Each distinct one is fetched once."""

    def __init__(self, page_url: str, fetch: Fetch, scripts: ScriptCache) -> None:
        self.pending = 0
        self.requests = 0
        self.has_transient_failure = False
        self._host = host_key(page_url)
        self._fetch = fetch
        self._scripts = scripts
        self._bytes = 0
        self._responses: dict[str, asyncio.Future[Response | None]] = {}
        self._problems: dict[str, str] = {}

    def problem(self) -> str:
        """One request that was not served and why, preferably to the page's own host, or ""."""
        if not self._problems:
            return ""
        url = min(self._problems, key=lambda each: host_key(each) != self._host)
        more = f" (and {len(self._problems) - 1:,} more)" if len(self._problems) > 1 else ""
        return printable(f"it did not get {url[:_SHOWN_URL]}{more}: {self._problems[url]}")

    def cancel(self) -> None:
        for response in self._responses.values():
            response.cancel()

    async def respond(
        self, kind: str, method: str, written_url: str, headers: Mapping[str, str]
    ) -> Response | None:
        """None blocks the request. `kind` is a resource type of the DevTools protocol."""
        url, headers = canonical(written_url), {k.lower(): v for k, v in headers.items()}
        if kind == "Stylesheet":  # bundlers wait for these, and give up if one fails
            return Response(200, [("Content-Type", "text/css"), *_allowing(headers)])
        if method == "OPTIONS" and headers.get("access-control-request-method") == "GET":
            return Response(204, _allowing(headers))  # the real answer still has to allow it
        if not _is_needed(kind, headers) or not url or len(url) > MAX_URL_LENGTH:
            return None
        if method != "GET":
            self._note(url, "only GET requests are sent")
            return None
        if url not in self._responses:
            if self.requests >= MAX_REQUESTS or self._bytes > MAX_TOTAL_BYTES:
                limits = f"{MAX_REQUESTS} requests and {MAX_TOTAL_BYTES >> 20} MiB"
                self._note(url, f"the limit for a page is {limits}")
                return None
            self.requests += 1
            self.pending += 1
            self._responses[url] = asyncio.ensure_future(self._load(kind, url, headers))
        return await self._responses[url]

    async def _load(self, kind: str, url: str, headers: Mapping[str, str]) -> Response | None:
        sent = {k: v for k, v in headers.items() if not k.startswith(_OWN_REQUEST_HEADERS)}
        try:
            if kind == "Script":
                result = await self._scripts.fetch(self._fetch, url, sent)
            else:
                result = await self._fetch(url, sent)
        finally:
            self.pending -= 1
        if isinstance(result, Failure):
            if result.status in (204, 205):
                return Response(result.status, [])
            self._note(url, result.reason)
            self.has_transient_failure |= result.outcome is Outcome.FAILED
            return Response(result.status, []) if 400 <= result.status < 600 else None
        self._bytes += len(result.body or b"")
        if result.overflowed or self._bytes > MAX_TOTAL_BYTES:
            limits = f"{MAX_RESOURCE_BYTES >> 20} MiB, and {MAX_TOTAL_BYTES >> 20} MiB for a page"
            self._note(url, f"the limit for a response is {limits}")
            return None
        passed = _passed_headers(result.headers)
        if result.target:  # the browser follows it, with a request that comes here in turn
            return Response(result.status, [*passed, ("Location", result.target)])
        return Response(result.status, passed, result.body or b"")

    def _note(self, url: str, problem: str) -> None:
        if len(self._problems) < 10 * MAX_REQUESTS:
            self._problems.setdefault(url, problem)


def _is_needed(kind: str, headers: Mapping[str, str]) -> bool:
    """Only code and data can add text. A stream of events would never end."""
    accept = headers.get("accept", "")
    if kind == "Other":
        return accept == "*/*"  # a worker's script, and not an icon
    is_prefetch = "prefetch" in headers.get("sec-purpose", "")
    return kind in _FETCHED_TYPES and not is_prefetch and accept != "text/event-stream"


def _passed_headers(headers: Mapping[str, str]) -> Headers:
    return [
        (name, value)
        for name, value in headers.items()
        if name.lower().startswith(_PASSED_RESPONSE_HEADERS) and value.isprintable()
    ]


def _allowing(request_headers: Mapping[str, str]) -> Headers:
    """The CORS headers that allow this request."""
    return [
        ("Access-Control-Allow-Origin", request_headers.get("origin", "*")),
        ("Access-Control-Allow-Credentials", "true"),
        ("Access-Control-Allow-Headers", request_headers.get("access-control-request-headers", "")),
    ]
