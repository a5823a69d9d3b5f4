"""One page in the browser: its requests are intercepted, its scripts run, and its DOM is read.

Interception uses the DevTools protocol, since Playwright's routes do not see a redirect's second
request and add CORS headers of their own.
"""

import asyncio
import time
from base64 import b64encode
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Page

from crawler.rendering.resources import Resources, Response
from webcore.urls import canonical

SCRIPT_SECONDS = 30.0  # not counting the time in which the page waits for the fetcher
PAGE_SECONDS = 180.0
TIMER_SECONDS = 5.0  # timers up to this delay fire, without being waited for
MAX_DOM_CHARACTERS = 16 << 20

_QUIET_SECONDS = 0.3  # without a request, before the timers are advanced
_QUIET_SECONDS_WITH_WORKERS = 1.0
_POLL_SECONDS = 0.05
_CLOSING_SECONDS = 10.0
_BEFORE_SCRIPTS = """
delete window.RTCPeerConnection;
delete window.webkitRTCPeerConnection;
window.open = () => null;
{
  const attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return attach.call(this, {...options, serializable: true});
  };
}
"""
# Shadow trees are written as declarative ones, which extraction reads.
_SERIALISE = """([url, limit]) => {
  const root = document.documentElement, scopes = [document];
  if (!root) return "";
  for (const scope of scopes)
    for (const element of scope.querySelectorAll("*"))
      if (element.localName === "noscript") element.remove();
      else if (element.shadowRoot) scopes.push(element.shadowRoot);
  if (document.baseURI.split("#")[0] !== url)
    document.head?.prepend(Object.assign(document.createElement("base"), {href: document.baseURI}));
  const start = root.cloneNode(false).outerHTML.replace(/<\\/[^>]*>$/, "");
  const inner = root.getHTML({serializableShadowRoots: true, shadowRoots: scopes.slice(1)});
  const html = `<!doctype html>${start}${inner}`;
  return html.length > limit ? null : html;
}"""


class RenderFailure(Exception):
    """The page hung, crashed or passed a limit."""


class Rendering(NamedTuple):
    html: bytes = b""  # UTF-8
    redirect: str = ""  # where a script sent the browser


class Tab:
    def __init__(self, url: str, document: Response, resources: Resources) -> None:
        self._url = url
        self._document: Response | None = document
        self._resources = resources
        self._context: BrowserContext | None = None
        self._main_frame = ""
        self._outcome: asyncio.Future[Rendering] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()

    async def render(self, browser: Browser, user_agent: str) -> Rendering:
        try:
            self._spawn(self._limit_time())
            self._spawn(self._run(browser, user_agent))
            return await self._outcome
        finally:
            self._outcome.cancel()
            self._resources.cancel()
            for task in list(self._tasks):
                task.cancel()
            if self._context:
                with suppress(Error, TimeoutError):
                    async with asyncio.timeout(_CLOSING_SECONDS):
                        await self._context.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        if self._outcome.done():
            work.close()
            return
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._task_done)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._end(error)

    def _end(self, outcome: Rendering | BaseException) -> None:
        if self._outcome.done():
            return
        if isinstance(outcome, Rendering):
            self._outcome.set_result(outcome)
        else:
            self._outcome.set_exception(outcome)

    async def _limit_time(self) -> None:
        start, running = time.monotonic(), 0.0
        while running < SCRIPT_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)
            running += _POLL_SECONDS if self._main_frame and not self._resources.pending else 0
            if time.monotonic() - start > PAGE_SECONDS:
                raise RenderFailure(f"it was still loading after {PAGE_SECONDS:g} s")
        raise RenderFailure(f"its scripts were still running after {SCRIPT_SECONDS:g} s")

    async def _open(self, browser: Browser, user_agent: str) -> Page:
        """In a context of its own, so that pages share no storage and no process."""
        self._context = await browser.new_context(
            user_agent=user_agent,
            viewport={"width": 1280, "height": 4000},  # so that lazy content comes into view
            service_workers="block",
            accept_downloads=False,
        )
        await self._context.add_init_script(_BEFORE_SCRIPTS)
        return await self._context.new_page()

    async def _run(self, browser: Browser, user_agent: str) -> None:
        page = await self._open(browser, user_agent)
        crash = RenderFailure("it crashed the browser's tab, or passed the limit on memory")
        page.on("crash", lambda _: self._end(crash))
        page.on("close", lambda _: self._end(RenderFailure("the browser's tab closed")))
        session = await page.context.new_cdp_session(page)
        session.on("Fetch.requestPaused", lambda event: self._spawn(self._answer(session, event)))
        await session.send("Fetch.enable")
        self._main_frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        await page.goto(self._url, wait_until="commit", timeout=0)
        await self._wait_until_quiet(page)
        await self._advance_timers(session)
        html = await page.evaluate(_SERIALISE, [self._url, MAX_DOM_CHARACTERS])
        if not isinstance(html, str):
            raise RenderFailure(f"it grew past the limit of {MAX_DOM_CHARACTERS:,} characters")
        self._end(Rendering(html.encode(errors="replace")))

    async def _wait_until_quiet(self, page: Page) -> None:
        """In real time, which workers and animation frames need."""
        resources, finished = self._resources, -1
        while resources.requests != finished:
            finished = resources.requests - resources.pending
            await page.evaluate("0")  # returns once the running script has
            await asyncio.sleep(_QUIET_SECONDS_WITH_WORKERS if page.workers else _QUIET_SECONDS)

    async def _advance_timers(self, session: CDPSession) -> None:
        """Virtual time skips ahead whenever the page is idle, and stands still during a request."""
        expired = asyncio.Event()
        session.on("Emulation.virtualTimeBudgetExpired", lambda _: expired.set())
        policy = {
            "policy": "pauseIfNetworkFetchesPending",
            "budget": TIMER_SECONDS * 1000,
            "maxVirtualTimeTaskStarvationCount": 100,
        }
        await session.send("Emulation.setVirtualTimePolicy", policy)
        await expired.wait()

    async def _answer(self, session: CDPSession, event: dict[str, Any]) -> None:
        request, kind = event["request"], event["resourceType"]
        response: Response | None
        if kind == "Document" and event["frameId"] == self._main_frame:
            response = self._navigate(request["method"], request["url"])
        else:
            response = await self._resources.respond(
                kind, request["method"], request["url"], request["headers"]
            )
        with suppress(Error):  # the page has given the request up
            if response is None:
                refusal = {"requestId": event["requestId"], "errorReason": "BlockedByClient"}
                await session.send("Fetch.failRequest", refusal)
                return
            answer = {
                "requestId": event["requestId"],
                "responseCode": response.status,
                "responsePhrase": "-",
                "responseHeaders": [{"name": k, "value": v} for k, v in response.headers],
                "body": b64encode(response.body).decode(),
            }
            await session.send("Fetch.fulfillRequest", answer)

    def _navigate(self, method: str, url: str) -> Response:
        """The first navigation gets the page. A later one is a redirect."""
        document, self._document = self._document, None
        if document:
            return document
        if method == "GET" and (target := canonical(url)) and target != self._url:
            self._end(Rendering(redirect=target))
        return Response(204, [])  # the browser stays where it is
