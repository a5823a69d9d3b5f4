"""Rendering: reading a page after its scripts ran, in a Chromium that can reach no network.

`browser`, `tab` and `renderer` need the `render` extra, so they are imported only on demand.
"""

import re
import shutil
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from importlib.util import find_spec

from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.settings import CrawlSettings

_SCRIPT = re.compile(rb"<script|onload", re.IGNORECASE)
_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def has_scripts(body: bytes) -> bool:
    """Whether an HTML page may have a script. One that has none needs no browser."""
    return _SCRIPT.search(body) is not None or body.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def find_browser(crawl: CrawlSettings) -> str:
    """The path of Chromium. Raises `UsageError` if it or the `render` extra is missing."""
    if not (find_spec("playwright") and find_spec("psutil")):
        raise UsageError(
            "render = true needs the render extra; in the source folder, run: "
            'pip install ".[render]"'
        )
    names = (crawl.browser,) if crawl.browser else _NAMES
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    if crawl.browser:
        raise UsageError(f"[crawl] browser names {printable(crawl.browser)}, which is no program")
    raise UsageError(
        "render = true needs Chromium, and none is on the PATH; "
        "install it, or give its path as browser in [crawl]"
    )
