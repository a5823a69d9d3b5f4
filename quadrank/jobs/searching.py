"""The job `search`. It imports gRPC only once the local workers are starting, to overlap both."""

import logging
from typing import TYPE_CHECKING, get_args

from coordinator.events import Listener, Notice
from quadrank.jobs.loop import wait
from quadrank.jobs.workspace import Workspace
from searchapi.schema import SearchRequest, SearchResponse
from webcore.errors import UsageError
from webcore.settings import Order

if TYPE_CHECKING:
    from searchapi.searcher import Searcher
    from webcore.wire.cluster import Endpoints

# Unless the program has set up logging, a lost worker is reported by an event alone.
logging.getLogger("searchapi").addHandler(logging.NullHandler())


def search(workspace: Workspace, request: SearchRequest) -> SearchResponse:
    async def open_and_search() -> SearchResponse:
        async with searcher_for(workspace, endpoints) as searcher:
            return await search_with(searcher, request, workspace.emit)

    _check(request)
    with workspace.connect() as endpoints:
        return wait(open_and_search())


def searcher_for(workspace: Workspace, endpoints: "Endpoints") -> "Searcher":
    from searchapi.searcher import Searcher

    return Searcher(endpoints, lambda: workspace.settings.search)


async def search_with(
    searcher: "Searcher", request: SearchRequest, emit: Listener
) -> SearchResponse:
    _check(request)
    response = await searcher.search(request)
    if response.partial:
        causes = "".join(f"; {problem}" for problem in searcher.problems())
        emit(Notice(f"The answer is partial, without {', '.join(response.missing)}{causes}"))
    return response


def _check(request: SearchRequest) -> None:
    if not request.query.strip():
        raise UsageError("the query is empty; say what to look for, as in: quadrank search library")
    if request.order not in get_args(Order):
        raise UsageError(f"order must be {' or '.join(get_args(Order))}, not {request.order!r}")
