"""The changes: the pins, synonyms and removals in force, who did what, and undoing it."""

from collections.abc import Collection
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
from webcore.errors import UsageError
from webcore.patterns import spelling_key

router = APIRouter()

_PER_PAGE = 50
_PAIRS = {kinds.PIN: kinds.UNPIN, kinds.ADD_SYNONYMS: kinds.DROP_SYNONYMS}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}


def undoable(changes: Collection[Change]) -> set[str]:
    """The ids of the changes that no later one has undone or replaced."""
    ordered = in_order(changes)
    removals = (each for each in ordered if each.kind in (kinds.REMOVE, kinds.RESTORE))
    latest = {spelling_key(url): each.id for each in removals for url in each.urls}
    rollbacks = [each.id for each in ordered if each.kind == kinds.ROLLBACK]
    standing = (each.id for kind in _OPPOSITES for each in in_force(changes, kind))
    return {*standing, *latest.values(), *rollbacks[-1:]}


@router.get("/changes")
def changes_page(request: Request, skip: Annotated[int, Query(ge=0)] = 0) -> Response:
    changes = services_of(request).searcher.changes()
    return render(
        request,
        "changes.html",
        pins=in_force(changes, kinds.PIN),
        synonyms=in_force(changes, kinds.ADD_SYNONYMS),
        removals=list(removals_in(changes).values())[::-1],
        history=in_order(changes)[::-1][skip : skip + _PER_PAGE],
        older=skip + _PER_PAGE if skip + _PER_PAGE < len(changes) else 0,
        undoable=undoable(changes),
        today=date.today(),
        per_page=_PER_PAGE,
    )


@router.post("/undo")
def undo(request: Request, change: Field) -> Response:
    return act(request, "changes", lambda: _undo(services_of(request), change))


def _undo(services: Services, change_id: str) -> str | Message:
    def check(changes: Collection[Change]) -> None:
        if change_id not in undoable(changes):
            raise UsageError("somebody has undone or replaced that change meanwhile")

    check(changes := services.searcher.changes())
    change = next(each for each in changes if each.id == change_id)
    if change.snapshots:
        return roll_back(services, change.snapshots[0])
    if change.urls:
        given = list(dict.fromkeys(change.urls.values()))
        return set_removed(services, given, change.kind == kinds.RESTORE)
    opposite = _OPPOSITES[change.kind]
    services.change(
        opposite, check=check, undoes=change.id, pin=change.pin, synonyms=change.synonyms
    )
    return "The change is undone."
