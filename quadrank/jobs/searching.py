"""The job `search`. It imports gRPC only once the local workers are starting, to overlap both."""

import logging
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import msgspec

from coordinator.events import Listener, Notice
from quadrank.jobs.loop import wait
from quadrank.jobs.workspace import Workspace
from searchapi.schema import SearchRequest, SearchResponse, allowed_values
from webcore.errors import UsageError

if TYPE_CHECKING:
    from searchapi.searcher import Searcher
    from webcore.wire.cluster import Endpoints

# Unless the program has set up logging, a lost worker is reported by an event alone.
logging.getLogger("searchapi").addHandler(logging.NullHandler())

# What a search takes beside its query and snapshot, by the name of the HTTP parameter.
KEYWORDS = {
    field.encode_name: field
    for field in msgspec.structs.fields(SearchRequest)
    if field.name not in ("query", "snapshot")
}


def search_request(query: str, snapshot: str | None, **keywords: Any) -> SearchRequest:
    """None stands for a keyword's default, and one value for a list of one."""
    fields: dict[str, Any] = {}
    for name, value in keywords.items():
        field = KEYWORDS[name]
        if isinstance(field.default, tuple) and value is not None:
            value = (
                tuple(value)
                if isinstance(value, Iterable) and not isinstance(value, str)
                else (value,)
            )
        elif isinstance(value, datetime):
            value = value.date()
        try:
            if value is not None:
                fields[field.name] = msgspec.convert(value, field.type)
        except msgspec.ValidationError:
            raise UsageError(f"{name} must be {allowed_values(field.type)}") from None
    return SearchRequest(query, snapshot=snapshot, **fields)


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
    known = searcher.model_problem()
    await searcher.catch_up()
    response = await searcher.search(request)
    if response.provisional:
        emit(Notice("The results are provisional: the first run has not finished"))
    if response.partial:
        causes = "".join(f"; {problem}" for problem in searcher.problems())
        emit(Notice(f"The answer is partial, without {', '.join(response.missing)}{causes}"))
    if (problem := searcher.model_problem()) not in ("", known):
        emit(Notice(problem))
    return response


def _check(request: SearchRequest) -> None:
    if not request.query.strip():
        raise UsageError("the query is empty; say what to look for, as in: quadrank search library")
