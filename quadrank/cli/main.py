"""The `quadrank` command: its commands, and how a failure becomes a line and an exit status."""

import io
import os
import re
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from quadrank.cli.loader import LazyCommand
from webcore.errors import QuadrankError, UsageError, describe_os_error
from webcore.plaintext import printable

INTERRUPTED = 130

# By name: the function in this package, and the summary that --help lists.
COMMANDS = {
    "demo": ("demo:demo", "Crawl, rank and search a sample campus. It needs no network."),
    "init": ("starter:init", "Write a short config for your sites, with the `site` preset."),
    "run": ("running:run", "Crawl, rank and report. A later run fetches only what has changed."),
    "crawl": ("running:crawl", "Crawl the sites, or resume an interrupted crawl."),
    "rank": ("running:rank", "Rank the latest crawl, and publish it as a snapshot."),
    "refresh": (
        "refreshing:refresh",
        "Fetch just these URLs, new ones too, and show them in search.",
    ),
    "report": (
        "reading:report",
        "Show the pages per domain, how the ranking ended, and the best scores.",
    ),
    "search": ("searching:search", "Search the pages."),
    "serve": ("running:serve", "Serve the search page and the HTTP API, and the console."),
    "evaluate": (
        "reading:evaluate",
        "Score each order on a list of queries and their right answers.",
    ),
    "why": ("reading:why", "Explain why a URL is, or is not, in the results."),
    "remove": ("removing:remove", "Take URLs out of every answer, until that is undone."),
    "queries": ("queries:queries", "Show what visitors search for, and what they do not find."),
    "audit": ("analysis.audit:audit", "List what the owner of each domain should fix."),
    "dismiss": ("analysis.audit:dismiss", "Leave a finding out of every audit from now on."),
    "what-if": (
        "analysis.what_if:what_if",
        "Predict what adding or removing links would do to scores and results.",
    ),
    "compare": ("analysis.compare:compare", "Show what changed between snapshots."),
    "import": ("importing:import_", "Rank web archives or a graph file as a snapshot."),
    "explore": (
        "importing:explore",
        "Crawl outwards from one site to those that it links to, whoever owns them.",
    ),
    "export": ("export:export", "Write a snapshot's nodes, links, URLs or whole graph."),
    "status": (
        "operations:status",
        "Show the workers, who holds the cluster, and the state of each domain.",
    ),
    "snapshots": ("operations:snapshots", "List the snapshots that are kept."),
    "rollback": ("operations:rollback", "Publish an earlier snapshot, or any other that is kept."),
    "repair": (
        "operations:repair",
        "Restore the missing and damaged copies of a cluster's shards.",
    ),
    "alerts": ("operations:alerts", "Send a test message to each service in [alerts]."),
    "deploy": (
        "deploy:deploy",
        "Write the files that run a cluster. The folder remembers its options.",
    ),
    "worker": ("worker:worker", "Run one worker of a cluster."),
    "secret": ("operations:secret", "Make a cluster's secret, unless the file already holds one."),
    "campus": ("demo:campus", "Only serve the sample campus, and print its roots."),
}
ANALYSES = {
    "degrees": (
        "analysis.graph:degrees",
        "The pages with most links in and out, outliers, and power laws.",
    ),
    "levels": ("analysis.graph:levels", "Pages, in-degrees and scores by the depth of the URL."),
    "curvature": (
        "analysis.graph:curvature",
        "Co-links, triangles, curvature and thematic groups.",
    ),
    "hits": ("analysis.graph:hits", "Hubs and authorities."),
}
USERS = {
    "add": ("users:add", "Add a user, or give one a new password."),
    "remove": ("users:remove", "Remove a user, and sign them out."),
    "list": ("users:list_", "List the users."),
}
GROUPS = {
    "analyze": (ANALYSES, "Analyse the links of a snapshot."),
    "user": (USERS, "Say who may sign in to the console."),
}

_WITH_WORKERS = ("run", "crawl", "rank", "serve")
_OF_TWO_VALUES = ("--add", "--remove")
_EXCLUSION = re.compile(r"-[^-].+(?<!\.toml)")

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Crawl many websites, rank their pages with one PageRank, and search them.

    Start with `quadrank demo`, or with `quadrank init URL...` for your own sites.
    """
    if version:
        print(f"quadrank {resolve_name('importlib.metadata:version')('quadrank')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


class SearchCommand(LazyCommand):
    """Takes `-word` for a part of the query, and not for a row of short options."""

    def make_context(self, info_name: Any, args: list[str], parent: Any = None, **more: Any) -> Any:
        args = [f" {each}" if _EXCLUSION.fullmatch(each) else each for each in args]
        return super().make_context(info_name, args, parent, **more)


class WhatIfCommand(LazyCommand):
    """Typer has no repeatable option of two values, so the option is repeated for the second."""

    def make_context(self, info_name: Any, args: list[str], parent: Any = None, **more: Any) -> Any:
        single: list[str] = []
        for at, each in enumerate(args):
            if each.partition("=")[0] in _OF_TWO_VALUES:
                values = [value for value in args[at + 1 : at + 3] if not value.startswith("--")]
                if "=" in each or len(values) < 2:
                    raise UsageError(f"{each.partition('=')[0]} takes two URLs: FROM TO")
            if at > 1 and args[at - 2] in _OF_TWO_VALUES:
                single.append(args[at - 2])
            single.append(each)
        return super().make_context(info_name, single, parent, **more)


def root_command() -> TyperGroup:
    root = typer.main.get_group(app)
    for name, entry in COMMANDS.items():
        kind = {"search": SearchCommand, "what-if": WhatIfCommand}.get(name, LazyCommand)
        root.add_command(kind(name, *entry))
    for group_name, (commands, summary) in GROUPS.items():
        root.add_command(group := TyperGroup(name=group_name, help=summary, rich_markup_mode=None))
        for name, entry in commands.items():
            group.add_command(LazyCommand(name, *entry))
    return root


def main() -> None:
    _prepare_process()
    try:
        with _head_start(sys.argv[1:]):
            status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except QuadrankError as error:
        _complain(error)
        status = error.exit_status
    except KeyboardInterrupt:
        _complain("interrupted; nothing stored is lost, and a repeated crawl resumes")
        status = INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except OSError as error:
        _complain(describe_os_error(error))
        status = 1
    sys.exit(status)


def _prepare_process() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _head_start(arguments: list[str]) -> AbstractContextManager[None]:
    """The local workers take longer to load than the command, so they begin first."""
    if not arguments or arguments[0] not in _WITH_WORKERS or {"-h", "--help"} & set(arguments):
        return nullcontext()
    from coordinator.local import early_supervisor

    return early_supervisor()


def _dispatch(arguments: list[str]) -> int:
    command = root_command()
    try:
        with command.make_context("quadrank", arguments) as context:
            return int(command.invoke(context) or 0)
    except typer.Exit as leaving:
        return leaving.exit_code
    except _CALL_ERROR as error:
        hint = f"{error.ctx.command_path if error.ctx else 'quadrank'} --help"
        _complain(f"{' '.join(error.format_message().split())} (see: {hint})")
        return 2


def _complain(cause: object) -> None:
    print(printable(f"quadrank: {cause}"), file=sys.stderr, flush=True)


# Typer offers no name for the base of its parser's errors.
_CALL_ERROR: type[typer.BadParameter] = typer.BadParameter.__mro__[1]
