"""Progress on standard error: a live table on a terminal, and plain lines elsewhere."""

import os
import sys
import time
from typing import TYPE_CHECKING

from coordinator.cli.output import say
from coordinator.observer import Observer
from webcore.crawl_talk import Progress
from webcore.plaintext import printable

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

_SECONDS_BETWEEN_LINES = 5.0
_SPARE_ROWS = 4


def progress_display() -> Observer:
    is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return LiveTable() if is_live else PlainLines()


class PlainLines:
    def __init__(self) -> None:
        self._latest: dict[str, Progress] = {}
        self._shown: dict[str, Progress] = {}
        self._last_time = 0.0

    def say(self, line: str) -> None:
        say(line)

    def crawling(self, domain: str, progress: Progress) -> None:
        if not self._latest:
            self._last_time = time.monotonic()
        self._latest[domain] = progress
        if time.monotonic() - self._last_time > _SECONDS_BETWEEN_LINES:
            self._show_changes()

    def crawl_ended(self) -> None:
        self._show_changes()
        self._latest, self._shown = {}, {}

    def _show_changes(self) -> None:
        for domain, now in self._latest.items():
            if now != self._shown.get(domain, Progress()):
                counts = f"{now.pages:,} fetched, {now.waiting:,} waiting, {now.failures:,} failed"
                say(f"  {domain}: {counts}")
        self._shown, self._last_time = dict(self._latest), time.monotonic()


class LiveTable:
    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._latest: dict[str, Progress] = {}
        self._live: Live | None = None

    def say(self, line: str) -> None:
        self._console.print(printable(line), soft_wrap=True)

    def crawling(self, domain: str, progress: Progress) -> None:
        from rich.live import Live

        self._latest[domain] = progress
        if self._live is None:
            self._live = Live(
                get_renderable=self._table, console=self._console, redirect_stdout=False
            )
            self._live.start()

    def crawl_ended(self) -> None:
        if self._live:
            self._live.stop()
        self._live, self._latest = None, {}

    def _table(self) -> "Table":
        """The busiest domains, where the terminal has no room for all."""
        from rich.progress_bar import ProgressBar
        from rich.table import Column, Table

        latest = sorted(self._latest.copy().items())
        room = max(self._console.height - _SPARE_ROWS, 1)
        busiest = sorted(sorted(latest, key=lambda each: -each[1].waiting)[:room])
        numbers = (Column(name, justify="right") for name in ("Fetched", "Waiting", "Failed"))
        table = Table(Column("Domain", no_wrap=True, max_width=40), "", *numbers, box=None)
        for domain, now in busiest:
            bar = ProgressBar(max(now.pages + now.waiting, 1), now.pages, width=20)
            counts = (f"{count:,}" for count in (now.pages, now.waiting, now.failures))
            table.add_row(printable(domain), bar, *counts)
        if len(latest) > room:
            table.add_row(f"all {len(latest)}", "", f"{sum(now.pages for _, now in latest):,}")
        return table
