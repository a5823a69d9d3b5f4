"""Shows a job's events on standard error: a live table on a terminal, and plain lines elsewhere."""

import os
import sys
import time

from coordinator.events import PROGRESS_SECONDS, CrawlEnded, CrawlProgress, Event, Listener
from quadrank.cli.output import say


def progress_display() -> Listener:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return PlainLines()
    from quadrank.cli.live_table import LiveTable  # rich is slow to import

    return LiveTable()


class PlainLines:
    def __init__(self) -> None:
        self._latest: dict[str, CrawlProgress] = {}
        self._shown: dict[str, CrawlProgress] = {}
        self._last_time = 0.0

    def __call__(self, event: Event) -> None:
        if isinstance(event, CrawlProgress):
            if not self._latest:
                self._last_time = time.monotonic()
            self._latest[event.domain] = event
            if time.monotonic() - self._last_time > PROGRESS_SECONDS:
                self._show_changes()
        elif isinstance(event, CrawlEnded):
            self._show_changes()
            self._latest, self._shown = {}, {}
        else:
            say(event)

    def _show_changes(self) -> None:
        for domain, now in self._latest.items():
            if now != self._shown.get(domain, CrawlProgress(domain)):
                say(now)
        self._shown, self._last_time = dict(self._latest), time.monotonic()
