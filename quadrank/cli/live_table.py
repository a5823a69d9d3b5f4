"""Shows a job's events on a terminal, with a live table of the crawl."""

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table

from coordinator.events import CrawlEnded, CrawlProgress, Event
from webcore.plaintext import printable

_SPARE_ROWS = 4


class LiveTable:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._latest: dict[str, CrawlProgress] = {}
        self._live: Live | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, CrawlProgress):
            self._latest[event.domain] = event
            if self._live is None:
                self._live = Live(
                    get_renderable=self._table, console=self._console, redirect_stdout=False
                )
                self._live.start()
        elif isinstance(event, CrawlEnded):
            if self._live:
                self._live.stop()
            self._live, self._latest = None, {}
        else:
            self._console.print(printable(str(event)), soft_wrap=True)

    def _table(self) -> Table:
        """The busiest domains, where the terminal has no room for all."""
        latest = [now for _, now in sorted(self._latest.copy().items())]
        room = max(self._console.height - _SPARE_ROWS, 1)
        busiest = sorted(latest, key=lambda now: -now.waiting)[:room]
        numbers = (Column(name, justify="right") for name in ("Fetched", "Waiting", "Failed"))
        table = Table(Column("Domain", no_wrap=True, max_width=40), "", *numbers, box=None)
        for now in sorted(busiest, key=lambda now: now.domain):
            bar = ProgressBar(max(now.fetched + now.waiting, 1), now.fetched, width=20)
            counts = (f"{count:,}" for count in (now.fetched, now.waiting, now.failed))
            table.add_row(
                printable(now.domain), "waiting for the host" if now.paused_hosts else bar, *counts
            )
        if len(latest) > room:
            table.add_row(f"all {len(latest)}", "", f"{sum(now.fetched for now in latest):,}")
        return table
