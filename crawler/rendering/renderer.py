"""A domain's renderer: from a fetched page to the `Visit` and `Page` of what its scripts built.

Playwright runs in a thread with an event loop of its own. The worker's loop answers searches, and
would start the driver with a fork, which is unsafe in a process that uses gRPC.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace
from multidict import CIMultiDict
from playwright.async_api import Error

from crawler.download import Result
from crawler.extraction.content import Content
from crawler.extraction.decoding import to_utf8
from crawler.extraction.headers import content_type
from crawler.extraction.jobs import Extracted
from crawler.extraction.sniffing import is_xhtml
from crawler.rendering import find_browser
from crawler.rendering.browser import SharedBrowser
from crawler.rendering.resources import Fetch, Resources, Response, ScriptCache
from crawler.rendering.tab import RenderFailure, Rendering, Tab
from webcore.plaintext import printable
from webcore.records import Outcome, Visit
from webcore.settings import CrawlSettings

MAX_TABS = 3

# They describe the page as it was sent. Without its validators, a recrawl renders it again.
_STALE_HEADERS = ("ETag", "Last-Modified", "Content-Type")

T = TypeVar("T")


class _Rendered(NamedTuple):
    rendering: Rendering
    problem: str
    has_transient_failure: bool


class Renderer:
    """`fetch` is called on the event loop that made the renderer."""

    def __init__(self, crawl: CrawlSettings, fetch: Fetch) -> None:
        self._browser = SharedBrowser(find_browser(crawl), crawl.browser_sandbox)
        self._user_agent = crawl.user_agent
        self._fetch = partial(_fetch_on, asyncio.get_running_loop(), fetch)
        self._scripts = ScriptCache()
        self._tabs = asyncio.Semaphore(MAX_TABS)
        self._loop = asyncio.SelectorEventLoop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="renderer", daemon=True)
        self._thread.start()

    async def close(self) -> None:
        """The browser closes even if this call is cancelled."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        await asyncio.to_thread(self._thread.join)

    async def read(
        self, content: Content, extract: Callable[[Content], Awaitable[Extracted]]
    ) -> Extracted:
        url, status = content.url, content.status
        try:
            rendering, problem, has_transient_failure = await _run_on(
                self._loop, self._render(content)
            )
        except RenderFailure as failure:
            return Visit(url, Outcome.FAILED, f"it could not be rendered: {failure}", status), None
        if rendering.redirect:
            return Visit(url, Outcome.REDIRECT, "script", status, rendering.redirect), None
        headers = CIMultiDict(content.headers)
        for name in _STALE_HEADERS:
            headers.popall(name, None)
        headers["Content-Type"] = "text/html; charset=utf-8"
        visit, page = await extract(Content(url, status, headers, rendering.html))
        if visit.needs_scripts:
            reason = "; ".join(filter(None, ("it is empty even after its scripts ran", problem)))
            if has_transient_failure:  # so that its last good version is kept
                return Visit(url, Outcome.FAILED, reason, status), None
            return replace(visit, reason=reason), page
        if visit.outcome is Outcome.PAGE and problem:
            return replace(visit, reason=f"it was rendered, but {problem}"), page
        return visit, page

    def _serve(self) -> None:
        async def until_stopped() -> None:
            await self._stopping.wait()
            await self._browser.close()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(until_stopped())

    async def _render(self, content: Content, is_retry: bool = False) -> _Rendered:
        resources = Resources(content.url, self._fetch, self._scripts)
        async with self._tabs, self._browser.use() as browser:
            try:
                tab = Tab(content.url, _document(content), resources)
                rendering = await tab.render(browser, self._user_agent)
                return _Rendered(rendering, resources.problem(), resources.has_transient_failure)
            except (Error, RenderFailure) as error:
                if browser.is_connected() or is_retry:
                    raise RenderFailure(printable(str(error).partition("\n")[0][:200])) from None
        return await self._render(content, is_retry=True)  # another page may have been the cause


def _document(content: Content) -> Response:
    """The page for the browser, in the encoding that extraction finds."""
    declared = content_type(content.headers)
    xml = is_xhtml(declared, content.body)
    encoding = to_utf8(content.body, declared, xml)[1]
    media_type = "application/xhtml+xml" if xml else "text/html"
    return Response(200, [("Content-Type", f"{media_type}; charset={encoding}")], content.body)


async def _run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def _fetch_on(
    loop: asyncio.AbstractEventLoop, fetch: Fetch, url: str, headers: Mapping[str, str]
) -> Result:
    return await _run_on(loop, fetch(url, headers))
