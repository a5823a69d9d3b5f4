"""The Python API: the jobs of the command line, called from a program. See docs/python.md."""

import inspect
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar, cast

from scipy.sparse import csr_array

from coordinator import events
from coordinator.refreshing import RefreshReport
from coordinator.why import Explanation
from quadrank.exports.pages import LinkRow, NodeRow, link_table, node_table
from quadrank.jobs import crawling, refreshing, removing, searching
from quadrank.jobs.loading import load_graph
from quadrank.jobs.loop import in_calling_thread, shared_loop, wait
from quadrank.jobs.options import (
    DEFAULT_DATA,
    FilePath,
    Location,
    RefreshOptions,
    RunOptions,
    as_list,
)
from quadrank.jobs.reading import open_snapshot
from quadrank.jobs.results import Report
from quadrank.jobs.workspace import Workspace
from searchapi.schema import SearchResponse
from webcore.errors import QuadrankError, UsageError, describe_os_error

__all__ = ["Report", "SearchIndex", "events", "open", "refresh", "remove", "run"]

Fields = ParamSpec("Fields")
Result = TypeVar("Result")


@dataclass(kw_only=True)
class _RunArguments(RunOptions):
    on_event: events.Listener | None = None


def _signature_of(
    options: Callable[Fields, object],
) -> Callable[[Callable[..., Result]], Callable[Fields, Result]]:
    """Shows a dataclass's fields as a function's parameters, to `help` and to type checkers."""

    def decorate(function: Callable[..., Result]) -> Callable[Fields, Result]:
        fields = inspect.signature(options).parameters.values()
        plain = [field.replace(annotation=field.empty) for field in fields]
        vars(function)["__signature__"] = inspect.Signature(plain)
        return cast(Callable[Fields, Result], function)

    return decorate


def _with_search_keywords(method: Callable[Fields, Result]) -> Callable[Fields, Result]:
    """Shows `help` the search's keywords in place of `**keywords`."""
    signature = inspect.signature(method)
    keywords = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        for name, field in searching.KEYWORDS.items()
    )
    own = list(signature.parameters.values())[:-1]
    vars(method)["__signature__"] = signature.replace(parameters=[*own, *keywords])
    return method


@contextmanager
def _api_call() -> Iterator[None]:
    try:
        with shared_loop():
            yield
    except OSError as error:
        raise QuadrankError(describe_os_error(error)) from error


@_signature_of(_RunArguments)
def run(*roots, **keywords) -> Report:  # type: ignore[no-untyped-def]
    """Crawl the sites, rank their pages and publish a snapshot, as `quadrank run` does.

    If only some domains fail, the report names them in `failed` and a RuntimeWarning is issued.
    """
    options = _RunArguments(*roots, **keywords)
    with _api_call():
        report = crawling.run(options, in_calling_thread(options.on_event))
    if report.failed:
        message = f"the crawl failed for {', '.join(report.failed)}; see the report's domains"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return report


def refresh(
    urls: Sequence[str],
    *,
    data: FilePath = DEFAULT_DATA,
    config: FilePath | None = None,
    on_event: events.Listener | None = None,
) -> RefreshReport:
    """Fetch just these URLs, as `quadrank refresh` does, and return once searches show them.

    If some are refused or fail, the report names them in `failed` and a RuntimeWarning is issued.
    """
    options = RefreshOptions(urls, data=data, config=config)
    with _api_call():
        report = refreshing.refresh(options, in_calling_thread(on_event))
    if failed := report.failed:
        more = f", and {len(failed) - 1:,} more" * (len(failed) > 1)
        message = f"not refreshed: {failed[0].url} ({failed[0].reason}){more}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return report


def open(
    data: FilePath = DEFAULT_DATA,
    *,
    snapshot: int | str | None = None,
    config: FilePath | None = None,
    on_event: events.Listener | None = None,
) -> "SearchIndex":
    """Open the snapshot with this number or label, or else the published one."""
    wanted = f"#{snapshot}" if isinstance(snapshot, int) else snapshot
    return SearchIndex(Location(data=data, config=config), wanted, in_calling_thread(on_event))


def remove(
    urls: str | Sequence[str] = (),
    *,
    undo: bool = False,
    list: bool = False,
    data: FilePath = DEFAULT_DATA,
    config: FilePath | None = None,
    on_event: events.Listener | None = None,
) -> removing.RemovalReport:
    """Take URLs out of every answer, as `quadrank remove` does. Returns once searches show it."""
    location, emit = Location(data=data, config=config), in_calling_thread(on_event)
    with _api_call():
        return removing.remove(location, emit, as_list(urls), undo, list)


class LinkGraph(NamedTuple):
    urls: Sequence[str]
    matrix: csr_array  # matrix[i, j] is 1 if urls[i] links to urls[j]


class SearchIndex:
    """One snapshot, and the workers that serve it until `close`. Threads may share it."""

    def __init__(self, location: Location, snapshot: str | None, emit: events.Listener) -> None:
        with _api_call(), ExitStack() as stack:
            self._opened = stack.enter_context(
                open_snapshot(Workspace(location, emit), snapshot, lasting=True)
            )
            searcher = searching.searcher_for(self._opened.workspace, self._opened.endpoints)
            streams = AsyncExitStack()
            stack.callback(lambda: wait(streams.aclose()))
            self._searcher = wait(streams.enter_async_context(searcher))
            self._close = weakref.finalize(self, _api_call()(stack.pop_all().close))
        self.snapshot = self._opened.manifest.number

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    @_with_search_keywords
    def search(self, query: str, **keywords: Any) -> SearchResponse:
        """The answer of `/search`, whose parameters are the keywords.

        `partial` says whether a worker did not answer.
        """
        if unknown := keywords.keys() - searching.KEYWORDS.keys():
            raise TypeError(f"search() got an unexpected keyword argument {min(unknown)!r}")
        request = searching.search_request(query, self._opened.name, **keywords)
        with self._call():
            return wait(searching.search_with(self._searcher, request, self._opened.workspace.emit))

    def why(self, url: str) -> Explanation:
        """Why a URL is, or is not, in the results."""
        with self._call():
            return self._opened.why(url)

    def nodes(self) -> list[NodeRow]:
        """Every page and document, as `quadrank export nodes` lists them."""
        with self._call():
            return self._opened.read(lambda reader: node_table(reader).rows(NodeRow))

    def links(self, *, anchors: bool = True) -> list[LinkRow]:
        """Every link, as `quadrank export links` lists them."""
        with self._call():
            return self._opened.read(lambda reader: link_table(reader, anchors).rows(LinkRow))

    def graph(self) -> LinkGraph:
        """The URLs of all nodes, and their adjacency matrix."""
        with self._call():
            graph = self._opened.read(load_graph)
        return LinkGraph(graph.names, graph.matrix(float))

    @contextmanager
    def _call(self) -> Iterator[None]:
        if not self._close.alive:
            raise UsageError("the index is closed; open it again with quadrank.open")
        with _api_call():
            yield
