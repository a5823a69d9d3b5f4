"""The machine's Chromium, for the tests that need one."""

import shutil
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)

needs_chromium = pytest.mark.skipif(
    not (CHROMIUM and find_spec("playwright")), reason="there is no Playwright, or no chromium"
)
PATIENCE_MS = 60_000


@contextmanager
def launched():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def visiting(browser, server, **options):
    with browser.new_context(base_url=server.url, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


def faults_of(page):
    """Grows when a script fails, a dialog opens, or the content security policy is broken."""
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    return faults
