"""The machine's Chromium, for the tests that need one."""

import shutil
from importlib.util import find_spec

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)

needs_chromium = pytest.mark.skipif(
    not (CHROMIUM and find_spec("playwright")), reason="there is no Playwright, or no chromium"
)
