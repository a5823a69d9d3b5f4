"""Alerts: one message when a run fails or a site goes stale, and one when either recovers."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from coordinator.events import Listener, Notice
from webcore.catalog import Corpus
from webcore.errors import QuadrankError, UsageError
from webcore.plaintext import counted, printable
from webcore.runs import Run
from webcore.settings import Settings

if TYPE_CHECKING:
    from apprise import Apprise

OUTCOMES = ("succeeded", "partial", "failed")  # a run that somebody ended says nothing

_RUN, _SITE = "run", "site:"  # the names of problems
_SITES_LISTED = 20
_MAX_REASON = 500


class Alert(NamedTuple):
    title: str
    lines: list[str]
    is_bad: bool


def problems_after(run: Run, corpus: Corpus | None, told: Collection[str]) -> dict[str, str]:
    """Each problem's name, with its cause. A failed run leaves the sites as they were."""
    if run.state == "failed" or corpus is None:
        return dict.fromkeys(told, "") | {_RUN: run.reason}
    stale = (d for d in corpus.domains if d.state in ("stale", "failed"))
    effects = {"stale": "Search still has its last good crawl.", "failed": "Search lacks it."}
    return {
        _SITE + d.name: f"{'; '.join(d.notes)[:_MAX_REASON]}. {effects[d.state]}" for d in stale
    }


def alert_for(
    problems: dict[str, str], told: Collection[str], sites: Collection[str]
) -> Alert | None:
    """None if nothing has changed. A site that is no longer listed has not recovered."""
    new, gone = problems.keys() - told, set(told) - problems.keys()
    stale = sorted(name.removeprefix(_SITE) for name in new - {_RUN})
    mended = sorted(site for site in sites if _SITE + site in gone)
    headlines, lines = [], []
    if _RUN in new:
        headlines.append("a run failed")
        lines.append(f"The run failed: {problems[_RUN]}")
    if stale:
        headlines.append(f"{_subject(stale)} could not be crawled")
        lines += _listed([f"{site} is stale: {problems[_SITE + site]}" for site in stale])
    if _RUN in gone:
        headlines.append("runs have recovered")
        lines.append("The latest run has finished.")
    if mended:
        headlines.append(f"{_subject(mended)} recovered")
        lines += _listed([f"{site} has recovered, and was crawled again." for site in mended])
    return Alert("; ".join(headlines), lines, bool(new)) if headlines else None


def _subject(sites: Sequence[str]) -> str:
    return sites[0] if len(sites) == 1 else counted(len(sites), "site")


def _listed(lines: list[str]) -> list[str]:
    rest = len(lines) - _SITES_LISTED
    return lines[:_SITES_LISTED] + [f"And {rest:,} more."] * (rest > 0)


async def send_changes(
    settings: Settings, run: Run, corpus: Corpus | None, told: tuple[str, ...], emit: Listener
) -> tuple[str, ...]:
    """Returns what the team now knows of. If no service takes an alert, the next run repeats it."""
    problems = problems_after(run, corpus, told)
    if alert := alert_for(problems, told, [domain.name for domain in settings.domains]):
        alert.lines.append(f"The run was started by {run.by} at {run.started}.")
        failures = await asyncio.to_thread(send, settings, alert)
        for failure in failures:
            emit(Notice(failure))
        if len(failures) == len(settings.alerts.urls):
            return told
    return tuple(sorted(problems))


def send_test(settings: Settings) -> int:
    """Returns the number of services. Raises unless all took the message."""
    if not settings.alerts.urls:
        raise UsageError('no alert is set up; add urls = ["mailto://..."] under [alerts]')
    alert = Alert("a test", ["Alerts about runs and sites will arrive here."], is_bad=False)
    if failures := send(settings, alert):
        raise QuadrankError("; ".join(failures))
    return len(settings.alerts.urls)


def send(settings: Settings, alert: Alert) -> list[str]:
    """Returns a line for each service that did not take it."""
    from apprise import NotifyFormat, NotifyType

    kind = NotifyType.FAILURE if alert.is_bad else NotifyType.SUCCESS
    title = printable(f"{settings.search.name}: {alert.title}")
    body = "\n".join(map(printable, alert.lines))
    return [
        f"the alert did not reach {name}; check that entry of `urls` in [alerts]"
        for name, service in services(settings).items()
        if not service.notify(body, title, kind, NotifyFormat.TEXT)
    ]


def services(settings: Settings) -> dict[str, "Apprise"]:
    """By a name that gives no password away. Raises UsageError."""
    found = {}
    for number, url in enumerate(settings.alerts.urls, 1):
        from apprise import Apprise  # it takes a second, and most runs have no alerts

        logging.getLogger("apprise").setLevel(logging.WARNING)
        if not (service := Apprise()).add(url):
            raise UsageError(
                f"entry {number} of `urls` in [alerts] is no URL that Apprise knows; write one as "
                "in mailto://mail.example.edu?from=search@example.edu&to=web@example.edu"
            )
        found[f"service {number} ({url.partition('://')[0]})"] = service
    return found
