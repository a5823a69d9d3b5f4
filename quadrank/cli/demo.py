"""`quadrank demo` and `campus`."""

import signal
import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from quadrank.cli.options import DEFAULT_HOST, DEFAULT_PORT, Host, Json, Port
from quadrank.cli.output import print_line, say
from quadrank.cli.progress import progress_display
from quadrank.cli.summary import show_report
from quadrank.demo import serving
from quadrank.jobs.crawling import CrawlJob
from quadrank.jobs.loop import wait
from quadrank.jobs.options import DEFAULT_DATA, DEFAULT_TOP, Data, RunOptions, Top, Workers
from quadrank.jobs.serving import serve_search
from quadrank.jobs.workspace import Workspace
from searchapi.web.listener import listen
from webcore.errors import QuadrankError, UsageError
from webcore.logs import start_server_log
from webcore.presets import with_preset
from webcore.settings import SearchSettings, Settings

CAMPUS_PORT = 8401
# The demo shows PageRank at work, so its page keeps that order and the scores.
_PAGE = SearchSettings(name="Sample campus", explicit=("page_order", "show_scores"))


def demo(
    serve: Annotated[bool, typer.Option(help="Serve search at the end, until stopped.")] = True,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    top: Top = DEFAULT_TOP,
    workers: Workers = None,
    as_json: Json = False,
    data: Data = DEFAULT_DATA,
) -> int:
    options, listener = RunOptions(data=data, top=top), listen(host, port) if serve else None
    with ExitStack() as stack:
        try:  # the same ports every time, if they are free, so that the URLs stay the same
            domains = stack.enter_context(serving(first_port=CAMPUS_PORT))
        except QuadrankError:
            domains = stack.enter_context(serving())
        settings = with_preset(Settings(domains, search=_PAGE), "site")
        workspace = Workspace.made_by("demo", options, progress_display(), settings)
        endpoints = stack.enter_context(workspace.connect(workers, writing=True, advertise=serve))
        status = show_report(wait(CrawlJob("demo", workspace, options).run(endpoints)), as_json)
        if listener:
            start_server_log()
            serve_search(
                workspace, endpoints, listener, hint="  Try: quantum, CS-455 or how do I apply"
            )
    return status


def campus(
    host: Host = DEFAULT_HOST,
    port: Annotated[int, typer.Option(metavar="N", help="The first of seven ports.")] = CAMPUS_PORT,
    name: Annotated[
        str | None, typer.Option(metavar="HOST", help="The name by which crawlers know this host.")
    ] = None,
) -> None:
    if not 0 <= port < 2**16:
        raise UsageError(f"{port} is not a port; give --port a number from 0 to 65535")
    with serving(host, port, name) as domains, suppress(KeyboardInterrupt):
        for domain in domains:
            print_line(f"{domain.root}  {domain.name}")
        sys.stdout.flush()
        say("The sample campus is being served")
        signal.pause()
