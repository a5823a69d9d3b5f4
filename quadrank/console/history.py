"""The changes: the pins, synonyms and removals in force, who did what, and undoing it."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from quadrank.console.overview import roll_back
from quadrank.console.page import set_removed
from quadrank.console.responses import Field, act, render, services_of
from quadrank.console.services import Services
from quadrank.console.sessions import Message
from webcore import changes as kinds
from webcore.changes import Change, in_force, in_order, removals_in
from webcore.errors import QuadrankError, UsageError
from webcore.patterns import spelling_key
from webcore.settings import Pin

router = APIRouter()

_PER_PAGE = 50
_PAIRS = {
    kinds.PIN: kinds.UNPIN,
    kinds.ADD_SYNONYMS: kinds.DROP_SYNONYMS,
    kinds.DISMISS: kinds.UNDISMISS,
}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}


def undoable(changes: Collection[Change], published: int) -> set[str]:
    """The ids of the changes that nothing later has undone or replaced."""
    rollbacks = [each for each in in_order(changes) if each.snapshots][-1:]
    return {
        *(each.id for kind in _OPPOSITES for each in in_force(changes, kind)),
        *_last_changes(changes).values(),
        *(each.id for each in rollbacks if each.snapshots and each.snapshots[1] == published),
    }


def _last_changes(changes: Collection[Change]) -> dict[int, str]:
    """By `spelling_key`, the id of the last removal or restoration."""
    removals = (each for each in in_order(changes) if each.kind in (kinds.REMOVE, kinds.RESTORE))
    return {spelling_key(url): each.id for each in removals for url in each.urls}


def _published(services: Services) -> int:
    with suppress(QuadrankError):
        return services.searcher.manifest().number
    return 0


def _is_shown(services: Services, pin: Pin) -> bool:
    answer = services.try_search(pin.queries[0])
    return answer is None or any(each.url == pin.url for each in answer.pinned)


@router.get("/changes")
def changes_page(request: Request, skip: Annotated[int, Query(ge=0)] = 0) -> Response:
    services = services_of(request)
    changes = services.searcher.changes()
    pins = in_force(changes, kinds.PIN)
    checked = [*(each.pin for each in pins[::-1] if each.pin), *services.searcher.settings().pins]
    return render(
        request,
        "changes.html",
        pins=pins,
        unshown=[pin for pin in checked[:_PER_PAGE] if not _is_shown(services, pin)],
        synonyms=in_force(changes, kinds.ADD_SYNONYMS),
        removals=list(removals_in(changes).values())[::-1],
        history=in_order(changes)[::-1][skip : skip + _PER_PAGE],
        older=skip + _PER_PAGE if skip + _PER_PAGE < len(changes) else 0,
        undoable=undoable(changes, _published(services)),
        today=date.today(),
        per_page=_PER_PAGE,
    )


@router.post("/undo")
def undo(request: Request, change: Field) -> Response:
    return act(request, "changes", lambda: _undo(services_of(request), change))


def _undo(services: Services, change_id: str) -> str | Message:
    def check(changes: Collection[Change]) -> None:
        if change_id not in undoable(changes, _published(services)):
            raise UsageError("somebody has undone or replaced that change meanwhile")

    check(changes := services.searcher.changes())
    change = next(each for each in changes if each.id == change_id)
    if change.snapshots:
        return roll_back(services, change.snapshots[0])
    if change.urls:
        last = _last_changes(changes)
        own = (given for url, given in change.urls.items() if last[spelling_key(url)] == change.id)
        return set_removed(services, list(dict.fromkeys(own)), change.kind == kinds.RESTORE)
    opposite = _OPPOSITES[change.kind]
    services.change(
        opposite,
        check=check,
        undoes=change.id,
        pin=change.pin,
        synonyms=change.synonyms,
        dismissal=change.dismissal,
    )
    return "The change is undone."
