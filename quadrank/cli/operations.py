"""`quadrank status`, `snapshots`, `rollback`, `repair`, `alerts` and `secret`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from coordinator.status import Status
from quadrank.cli.options import Json
from quadrank.cli.output import PARTIAL, print_line, print_table, say, show
from quadrank.jobs import operations
from quadrank.jobs.alerts import send_test
from quadrank.jobs.options import Location
from quadrank.jobs.workspace import Workspace
from webcore.files import replacing
from webcore.plaintext import counted
from webcore.wire.protocol import read_secret


def status(location: Location, as_json: Json = False) -> int:
    found = operations.status(Workspace(location, say))
    show(found, as_json, _print_status)
    up = [worker.up for worker in found.workers]
    if not found.epoch and any(worker.up and worker.problem for worker in found.workers):
        return 1  # no copy of the catalog can be read
    return 0 if all(up) and found.is_whole else PARTIAL if any(up) else 1


def repair(location: Location, as_json: Json = False) -> int:
    """It sends no request to any site. Every run does the same first."""

    def print_report(report: operations.RepairReport) -> None:
        print_line(f"Copied {report.copied / 1e6:,.1f} MB between workers")
        _print_status(report.status)

    report = operations.repair(Workspace(location, say))
    show(report, as_json, print_report)
    return 0 if report.status.is_whole else PARTIAL


def snapshots(
    location: Location,
    delete: Annotated[
        str | None, typer.Option(metavar="NUMBER|LABEL", help="First delete this snapshot.")
    ] = None,
    as_json: Json = False,
) -> None:
    workspace = Workspace(location, say)
    if delete is not None:
        say(f"Deleted snapshot {operations.delete_snapshot(workspace, delete).snapshot}")
    show(operations.snapshots(workspace), as_json, _print_snapshots)


def rollback(
    location: Location,
    target: Annotated[
        str | None,
        typer.Argument(metavar="[NUMBER|LABEL]", help="By default, the one before the published."),
    ] = None,
    snapshot: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: Json = False,
) -> None:
    served = operations.rollback(Workspace(location, say), target or snapshot)
    line = f"Snapshot {served.snapshot} is published: {counted(served.pages, 'page')}"
    show(served, as_json, lambda _: print_line(line))


def alerts(location: Location) -> None:
    sent = send_test(Workspace(location, say, strict=True, passwords=False).settings)
    print_line(f"Sent a test message to {counted(sent, 'service')}")


def secret(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    if file.exists() and file.stat().st_size:
        read_secret(str(file))
        say(f"{file} already holds a secret, which stays")
        return
    with replacing(file, mode=0o600) as opened:
        opened.write(f"{secrets.token_hex(32)}\n".encode())
    say(f"Wrote a new secret to {file}")


def _print_snapshots(kept: operations.SnapshotList) -> None:
    rows = (
        (s.snapshot, s.created, s.source, s.pages, s.links, s.label, "published" * s.published)
        for s in kept.snapshots
    )
    print_table(("Snapshot", "Created", "Source", "Pages", "Links", "Label", ""), rows)


def _print_status(found: Status) -> None:
    print_line(
        f"Snapshot {found.snapshot} is published" if found.snapshot else "Nothing is published"
    )
    for problem in found.damaged:
        print_line(f"It is not whole: {problem}")
    for shard, copies in found.under_replicated.items():
        print_line(f"Shard {shard} has {copies} of its {found.replicas} copies")
    if found.under_replicated:
        print_line("The next run restores them, and so does: quadrank repair")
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
