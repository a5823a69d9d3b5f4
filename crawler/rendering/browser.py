"""The Chromium process: its isolation, its memory limit, and how many run on a machine."""

import asyncio
import fcntl
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import psutil
from playwright.async_api import Browser, Error, async_playwright

from webcore.errors import UsageError
from webcore.plaintext import printable

MAX_PROCESS_BYTES = 1 << 30  # resident memory of any one of the browser's processes
MAX_BROWSERS = max(2, (os.cpu_count() or 1) // 2)  # of one user on one machine
IDLE_SECONDS = 3.0  # after which a browser closes, and makes room for another worker's

_POLL_SECONDS = 0.2
_CLOSING_SECONDS = 10.0
# What is not intercepted goes to a proxy, and no name or address resolves, the proxy's included.
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://none.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    "--blink-settings=imagesEnabled=false",
)
_PASSED_VARIABLES = ("PATH", "HOME", "TMPDIR", "LANG", "TZ", "LD_LIBRARY_PATH")  # and no secret


class SharedBrowser:
    """One Chromium, started on demand and closed when idle. Use it on one event loop."""

    def __init__(self, path: str, sandbox: bool) -> None:
        self._path = path
        self._sandbox = sandbox and os.geteuid() != 0  # Chromium refuses it to root
        self._browser: Browser | None = None
        self._cleanup = AsyncExitStack()
        self._changing = asyncio.Lock()
        self._users = 0
        self._idle_timer: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Browser]:
        self._users += 1
        try:
            async with self._changing:
                if self._idle_timer:
                    self._idle_timer.cancel()
                if self._browser is None or not self._browser.is_connected():
                    await self._stop()
                    self._browser = await self._start()
                browser = self._browser
            yield browser
        finally:
            self._users -= 1
            if not self._users:
                self._idle_timer = asyncio.create_task(self._close_when_idle())

    async def close(self) -> None:
        async with self._changing:
            if self._idle_timer:
                self._idle_timer.cancel()
            await self._stop()

    async def _close_when_idle(self) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        async with self._changing:
            if not self._users:
                await self._stop()

    async def _start(self) -> Browser:
        self._cleanup.callback(os.close, await _machine_slot())
        # The driver closes the browser when its own input closes, so also if this process dies.
        driver = await self._cleanup.enter_async_context(async_playwright())
        try:
            browser = await driver.chromium.launch(
                executable_path=self._path,
                args=_FLAGS,
                chromium_sandbox=self._sandbox,
                env={name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ},
            )
        except Error as error:
            raise UsageError(self._launch_failure(error.message)) from None
        self._cleanup.push_async_callback(_close, browser)
        self._cleanup.callback(asyncio.create_task(_limit_memory(browser)).cancel)
        return browser

    async def _stop(self) -> None:
        self._browser = None
        await self._cleanup.aclose()

    def _launch_failure(self, message: str) -> str:
        if self._sandbox and "sandboxing failed" in message.lower():
            cause = "its sandbox does not work here; in a container, set browser_sandbox = false"
        else:
            cause = message.partition("\n")[0].removeprefix("BrowserType.launch: ")[:200]
        return printable(f"the browser {self._path} did not start: {cause}")


async def _close(browser: Browser) -> None:
    with suppress(Error, TimeoutError):  # then the driver kills it as it stops
        async with asyncio.timeout(_CLOSING_SECONDS):
            await browser.close()


async def _machine_slot() -> int:
    """Wait for one of the machine's lock files. Closing the descriptor releases it."""
    while True:
        for number in range(MAX_BROWSERS):
            path = Path(tempfile.gettempdir(), f"quadrank-browser-{os.getuid()}-{number}.lock")
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
            else:
                return descriptor
        await asyncio.sleep(_POLL_SECONDS)


async def _limit_memory(browser: Browser) -> None:
    """Kill a process that outgrows the limit. Chromium reserves too much for an rlimit."""
    with suppress(Error):
        session = await browser.new_browser_cdp_session()
        while True:
            for each in (await session.send("SystemInfo.getProcessInfo"))["processInfo"]:
                with suppress(psutil.Error):
                    process = psutil.Process(each["id"])
                    is_too_large = process.memory_info().rss > MAX_PROCESS_BYTES
                    # A browser in a container reports the ids of another namespace.
                    if is_too_large and psutil.Process() in process.parents():
                        process.kill()
            await asyncio.sleep(_POLL_SECONDS)
