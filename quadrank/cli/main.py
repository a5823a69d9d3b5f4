"""The `quadrank` command: its commands, and how a failure becomes a line and an exit status."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

from quadrank.cli import (
    analyze,
    audit,
    compare,
    demo,
    deploy,
    explore,
    export,
    importing,
    operations,
    report,
    running,
    searching,
    serving,
    why,
)
from quadrank.cli.output import say
from webcore.errors import QuadrankError

INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(demo.demo)
app.command()(running.run)
app.command()(running.crawl)
app.command()(running.rank)
app.command()(report.report)
app.command(cls=searching.SearchCommand)(searching.search)
app.command()(serving.serve)
app.command()(searching.evaluate)
app.command()(why.why)
app.command()(audit.audit)
app.add_typer(analyze.app, name="analyze")
app.command()(compare.compare)
app.command("import")(importing.import_)
app.command()(explore.explore)
app.command()(export.export)
app.command()(operations.status)
app.command()(operations.snapshots)
app.command()(operations.rollback)
app.command()(deploy.deploy)
app.command()(serving.worker)
app.command()(operations.secret)
app.command()(demo.campus)


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Crawl many websites, rank their pages with one PageRank, and search them.

    Start with `quadrank demo`, or with `quadrank run URL...` for your own sites.
    """
    if version:
        from importlib.metadata import version as version_of

        print(f"quadrank {version_of('quadrank')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    _prepare_process()
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except QuadrankError as error:
        say(f"quadrank: {error}")
        status = error.exit_status
    except KeyboardInterrupt:
        say("quadrank: interrupted; nothing stored is lost, and a repeated crawl resumes")
        status = INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except OSError as error:
        say(f"quadrank: {error.filename or 'cannot go on'}: {error.strerror or error}")
        status = 1
    sys.exit(status)


def _prepare_process() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _dispatch(arguments: list[str]) -> int:
    command = typer.main.get_command(app)
    try:
        with command.make_context("quadrank", arguments) as context:
            command.invoke(context)
    except typer.Exit as leaving:
        return leaving.exit_code
    except _CALL_ERROR as error:
        hint = f"{error.ctx.command_path if error.ctx else 'quadrank'} --help"
        say(f"quadrank: {' '.join(error.format_message().split())} (see: {hint})")
        return 2
    return 0


# Typer offers no name for the base of its parser's errors.
_CALL_ERROR: type[typer.BadParameter] = typer.BadParameter.__mro__[1]
