"""`quadrank demo` and `campus`."""

from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from quadrank.cli import options as o
from quadrank.cli.output import print_line, say
from webcore.errors import QuadrankError, UsageError

CAMPUS_PORT = 8401


def demo(
    serve: Annotated[bool, typer.Option(help="Serve search at the end, until stopped.")] = True,
    host: o.Host = o.DEFAULT_HOST,
    port: o.Port = o.DEFAULT_PORT,
    top: o.Top = o.DEFAULT_TOP,
    workers: o.Workers = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Crawl, rank and search a sample campus. It needs no network."""
    import asyncio

    from quadrank.cli.jobs import Job
    from quadrank.cli.serving import serve_search
    from quadrank.cli.workspace import Workspace
    from quadrank.demo import serving
    from searchapi.web.server import listen
    from webcore.settings import SearchSettings, Settings

    listener = listen(host, port) if serve else None
    with ExitStack() as stack:
        try:  # the same ports every time, if they are free, so that the URLs stay the same
            domains = stack.enter_context(serving(first_port=CAMPUS_PORT))
        except QuadrankError:
            domains = stack.enter_context(serving())
        workspace = Workspace.made_by(
            "demo", data, Settings(domains, search=SearchSettings(name="Sample campus"))
        )
        endpoints = stack.enter_context(workspace.connect(workers, writing=True, advertise=serve))
        status = asyncio.run(Job("demo", workspace).run(endpoints, top, as_json))
        if listener:
            serve_search(workspace, endpoints, listener, hint="  Try: quantum, CS-455 or C++")
    raise typer.Exit(status)


def campus(
    host: o.Host = o.DEFAULT_HOST,
    port: Annotated[int, typer.Option(metavar="N", help="The first of seven ports.")] = CAMPUS_PORT,
    name: Annotated[
        str | None, typer.Option(metavar="HOST", help="The name by which crawlers know this host.")
    ] = None,
) -> None:
    """Only serve the sample campus, and print its roots."""
    import signal
    import sys

    from quadrank.demo import serving

    if not 0 <= port < 2**16:
        raise UsageError(f"{port} is not a port; give --port a number from 0 to 65535")
    with serving(host, port, name) as domains, suppress(KeyboardInterrupt):
        for domain in domains:
            print_line(f"{domain.root}  {domain.name}")
        sys.stdout.flush()
        say("The sample campus is being served")
        signal.pause()
