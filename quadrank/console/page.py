"""One page: why it is in the results or not, and refreshing, removing or restoring it."""

from fastapi import APIRouter, Request, Response

from coordinator.events import Event
from quadrank.console.responses import Field, act, href, render, services_of
from quadrank.console.services import Services
from quadrank.console.sessions import Message
from quadrank.jobs import refreshing, removing
from quadrank.jobs.options import RefreshOptions
from webcore.changes import REFRESH, removals_in
from webcore.errors import QuadrankError, UsageError
from webcore.messages.refresh import Effect
from webcore.patterns import spelling_key
from webcore.urls import typed_url

router = APIRouter()

_EFFECTS: dict[str, str] = {
    Effect.UPDATED: "The page has changed, and search shows its new text",
    Effect.ADDED: "The page is new, and search shows it now",
    Effect.UNCHANGED: "The page has not changed",
    Effect.GONE: "The page has left the results",
    Effect.REFUSED: "The page was not fetched",
    Effect.FAILED: "The page could not be fetched, so search has it as before",
}


@router.get("/page")
def page(request: Request, url: str = "") -> Response:
    """A page can be removed even when `why` cannot answer, as while a worker is down."""
    services, found, problem, address = services_of(request), None, "", ""
    try:
        if url.strip():
            address = typed_url(url)
            found = services.snapshot().why(address)
    except UsageError as error:
        problem = str(error)
    except QuadrankError as error:
        problem = f"this page cannot be looked up just now: {error}"
    removals = removals_in(services.searcher.changes())
    keys = map(spelling_key, [address, *([found.leads_to.url] if found and found.leads_to else [])])
    removal = next((removals[key] for key in keys if key in removals), None)
    return render(
        request,
        "page.html",
        url=url,
        address=address,
        found=found,
        removal=removal,
        problem=problem,
    )


@router.post("/refresh")
def refresh(request: Request, url: Field) -> Response:
    def fetch() -> Message:
        services, notices = services_of(request), list[Event]()
        report = refreshing.refresh(
            RefreshOptions([url], **vars(services.location)), notices.append
        )
        outcome = report.pages[0]
        if not report.failed:
            services.change(REFRESH, urls={outcome.url: outcome.url})
        text = ": ".join(filter(None, (_EFFECTS[outcome.outcome], outcome.reason)))
        return Message(" ".join([f"{text}.", *map(str, notices)]), bool(report.failed))

    return act(request, href("page", url=url), fetch)


@router.post("/remove")
def remove(request: Request, url: Field) -> Response:
    return act(
        request, href("page", url=url), lambda: set_removed(services_of(request), [url], True)
    )


@router.post("/restore")
def restore(request: Request, url: Field) -> Response:
    return act(
        request, href("page", url=url), lambda: set_removed(services_of(request), [url], False)
    )


def set_removed(services: Services, urls: list[str], is_removed: bool) -> Message:
    notices: list[Event] = []
    report = removing.remove(
        services.location, notices.append, urls, undo=not is_removed, listing=False
    )
    done = "It is out of every answer." if is_removed else "It may be shown again."
    if is_unknown := is_removed and not any(each.pages for each in report.urls):
        done = "Search has no page of that address, so check it. If one appears, it stays out."
    return Message(" ".join([done, *map(str, notices)]), is_unknown or bool(notices))
