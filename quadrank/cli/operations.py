"""`quadrank status`, `snapshots`, `rollback` and `secret`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quadrank.cli.options import DEFAULT_DATA, Config, Data, Json
from quadrank.cli.output import print_json, print_line, print_table, say
from webcore.plaintext import counted

if TYPE_CHECKING:
    from coordinator.session import ClusterSession
    from coordinator.status import Status
    from quadrank.cli.workspace import Workspace
    from webcore.catalog import Manifest


def status(as_json: Json = False, config: Config = None, data: Data = DEFAULT_DATA) -> None:
    """Show the workers, who holds the cluster, and the state of each domain."""
    from quadrank.cli.jobs import SOME_DOMAIN_FAILED
    from quadrank.cli.workspace import Workspace

    found = _status(Workspace(data, config))
    print_json(found.without_snapshots()) if as_json else _print_status(found)
    if not all(worker.up for worker in found.workers):
        raise typer.Exit(SOME_DOMAIN_FAILED if any(each.up for each in found.workers) else 1)


def snapshots(
    delete: Annotated[
        str | None, typer.Option(metavar="NUMBER|LABEL", help="First delete this snapshot.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """List the snapshots that are kept."""
    from quadrank.cli.summary import snapshot_facts
    from quadrank.cli.workspace import Workspace
    from webcore.errors import WorkerLostError

    workspace = Workspace(data, config)
    if delete is not None:
        from coordinator.publishing import Deletion

        say(f"Deleted snapshot {_change(workspace, 'snapshots', Deletion(delete)).number}")
    found = _status(workspace)
    if found.workers and not any(worker.up for worker in found.workers):
        raise WorkerLostError(found.workers[0].problem)
    if as_json:
        listed = [
            snapshot_facts(s) | {"published": s.number == found.snapshot} for s in found.snapshots
        ]
        print_json({"published": found.snapshot, "snapshots": listed})
        return
    print_table(
        ("Snapshot", "Created", "Source", "Pages", "Links", "Label", ""),
        (
            (s.number, s.created, s.corpus.source, s.pages, s.links, s.label, served)
            for s in found.snapshots
            for served in ["published" if s.number == found.snapshot else ""]
        ),
    )


def rollback(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[NUMBER|LABEL]", help="By default, the one before the published."),
    ] = None,
    snapshot: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Publish an earlier snapshot, or any other that is kept."""
    from coordinator.publishing import Rollback
    from quadrank.cli.summary import snapshot_facts
    from quadrank.cli.workspace import Workspace

    manifest = _change(Workspace(data, config), "rollback", Rollback(target or snapshot))
    if as_json:
        print_json(snapshot_facts(manifest))
    else:
        print_line(f"Snapshot {manifest.number} is published: {counted(manifest.pages, 'page')}")


def secret(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Make a cluster's secret, unless the file already holds one."""
    import secrets

    from webcore.files import replacing
    from webcore.wire.protocol import read_secret

    if file.exists() and file.stat().st_size:
        read_secret(str(file))
        say(f"{file} already holds a secret, which stays")
        return
    with replacing(file, mode=0o600) as opened:
        opened.write(f"{secrets.token_hex(32)}\n".encode())
    say(f"Wrote a new secret to {file}")


def _status(workspace: "Workspace") -> "Status":
    import asyncio

    from coordinator.local import lock_holder
    from coordinator.status import Status, survey

    if workspace.is_empty:
        return Status()
    with workspace.connect() as endpoints:
        holder = lock_holder(workspace.data) if workspace.is_local else ""
        return asyncio.run(survey(endpoints, holder))


def _change(
    workspace: "Workspace", command: str, work: Callable[["ClusterSession"], Awaitable["Manifest"]]
) -> "Manifest":
    import asyncio

    from quadrank.cli.progress import PlainLines

    with (
        workspace.connect() as endpoints,
        workspace.holding(endpoints, command, PlainLines()) as coordinator,
    ):
        return asyncio.run(coordinator.run(work))


def _print_status(found: "Status") -> None:
    print_line(
        f"Snapshot {found.snapshot} is published" if found.snapshot else "Nothing is published"
    )
    if found.holder:
        print_line(f"The cluster is held by {found.holder}")
    elif found.unfinished_crawl:
        print_line("A crawl was interrupted; resume it with: quadrank run")
    if found.workers:
        print_line()
        print_table(
            ("Worker", "State", "Shards", ""),
            (
                (w.address, "up" if w.up else "down", len(w.shards), w.problem)
                for w in found.workers
            ),
        )
    if found.domains:
        print_line()
        print_table(
            ("Domain", "State", "Pages", "Crawled", ""),
            (
                (d.name, state, d.pages, d.crawled, "; ".join(d.notes[:1]))
                for d in found.domains
                for state in ["missing" if d.name in found.missing else d.state]
            ),
        )
