"""The overview: the sites, the runs, and the snapshots that can be rolled back to."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from quadrank.console.responses import Field, act, render, services_of
from quadrank.console.services import Services
from quadrank.jobs import operations
from quadrank.jobs.actor import actor
from webcore.changes import ROLLBACK
from webcore.plaintext import counted
from webcore.runs import Run

router = APIRouter()


@router.get("/")
def overview(request: Request) -> Response:
    services = services_of(request)
    runs = services.runs()
    return render(
        request,
        "overview.html",
        **services.overview()._asdict(),
        run=_running(runs),
        past=[each for each in runs if each.state != "running"],
        launch_failure=services.launch_failure,
    )


@router.get("/progress")
def progress(request: Request) -> Response:
    """The part of the overview that changes during a run. Nothing once that has ended."""
    run = _running(services_of(request).runs())
    return render(request, "progress.html", run=run) if run else Response(status_code=204)


@router.post("/run")
def start_run(
    request: Request, only: Field = "", force: Annotated[bool, Form()] = False
) -> Response:
    def start() -> str:
        services_of(request).start_run([only] if only else [], force)
        return f"You started a run of {only or 'all sites'}."

    return act(request, "./", start)


@router.post("/stop")
def stop_run(request: Request, run: Field) -> Response:
    def stop() -> str:
        services_of(request).stop_run(run, actor())
        return "You asked the run to stop. Search stays as it is, and the next run resumes it."

    return act(request, "./", stop)


@router.post("/rollback")
def rollback(request: Request, snapshot: Annotated[int, Form()]) -> Response:
    return act(request, "./", lambda: roll_back(services_of(request), snapshot))


def roll_back(services: Services, number: int) -> str:
    before = services.searcher.manifest().number
    served = operations.rollback(services.workspace(), f"#{number}")
    services.change(ROLLBACK, snapshots=(before, served.snapshot))
    return f"Search now answers from snapshot {served.snapshot}: {counted(served.pages, 'page')}."


def _running(runs: list[Run]) -> Run | None:
    """Of two, the later one is about to be refused."""
    return next((each for each in reversed(runs) if each.state == "running"), None)
