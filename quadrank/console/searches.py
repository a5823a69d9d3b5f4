"""What visitors search for, and for one query: trying and saving a pin or synonyms."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel

from quadrank.console.responses import act, href, render, services_of, session_of
from quadrank.console.services import PERIODS, Services
from quadrank.jobs.queries import DEFAULT_DAYS
from webcore import validators as check
from webcore.changes import ADD_SYNONYMS, PIN, Change, new_change
from webcore.errors import UsageError
from webcore.query.phrases import word_sequence
from webcore.query_log import EMAIL, NUMBER
from webcore.settings import Pin, keys_of

router = APIRouter()

_SHOWN = 5  # results
_PIN_LABELS = {
    "queries": "the list of queries",
    "url": "the address",
    "title": "the title",
    "description": "the description",
    "until": "the last day",
}


class Draft(BaseModel):
    """The two forms of a query's screen, as typed."""

    q: str = ""
    find: str = ""  # other words, to look for the page to pin
    url: str = ""
    queries: str = ""  # one on each line
    title: str = ""
    description: str = ""
    until: str = ""
    same: str = ""  # the synonyms, between commas

    def pin(self) -> Pin:
        """Raises UsageError."""
        queries = [line for line in (self.queries or self.q).splitlines() if line.strip()]
        typed = {name: getattr(self, name).strip() for name in _PIN_LABELS} | {"queries": queries}
        values = {
            name: _valid(_PIN_LABELS[name], keys_of(Pin)[name].validate, value)
            for name, value in typed.items()
            if value or name in ("queries", "url")
        }
        if values.get("until", date.max) < date.today():
            raise UsageError("the last day has passed; choose a later one, or none")
        return Pin(**values)

    def synonyms(self) -> tuple[str, ...]:
        """Raises UsageError."""
        members = [each for each in self.same.split(",") if word_sequence(each).words]
        group: tuple[str, ...] = _valid("the list:", check.list_of(check.display_name), members)
        if len(group) < 2:
            raise UsageError("give two words or phrases or more, with commas between them")
        return group

    def change(self) -> Change | None:
        if self.url:
            return new_change(PIN, "", (), pin=self.pin())
        return new_change(ADD_SYNONYMS, "", (), synonyms=self.synonyms()) if self.same else None


def _valid(label: str, validate: Callable[[Any], Any], value: object) -> Any:
    try:
        return validate(value)
    except check.BadValueError as error:
        raise UsageError(f"{label} {error}") from None


@router.get("/searches")
def searches(request: Request, days: int = DEFAULT_DAYS) -> Response:
    services = services_of(request)
    report = services.queries(days if days in PERIODS else DEFAULT_DAYS)
    answered = {each.query for each in report.no_results if _is_answered(services, each.query)}
    masks = (EMAIL, NUMBER)
    return render(
        request, "searches.html", report=report, periods=PERIODS, answered=answered, masks=masks
    )


def _is_answered(services: Services, query: str) -> bool:
    answer = None if EMAIL in query or NUMBER in query else services.try_search(query)
    return bool(answer and (answer.total or answer.pinned))


@router.get("/query")
def query(request: Request, draft: Annotated[Draft, Query()]) -> Response:
    services, change, problem = services_of(request), None, ""
    if not draft.q.strip():
        return searches(request)
    try:
        change = draft.change()
    except UsageError as error:
        problem = str(error)
    now = services.search(draft.q, _SHOWN)
    return render(
        request,
        "query.html",
        draft=draft,
        problem="" if session_of(request).messages else problem,  # a failed save has said it
        change=change,
        now=now,
        after=change and services.search(draft.q, _SHOWN, change),
        found=draft.find.strip() and services.search(draft.find, _SHOWN),
    )


@router.post("/pin")
def save_pin(request: Request, draft: Annotated[Draft, Form()]) -> Response:
    def save() -> str:
        services_of(request).change(PIN, pin=draft.pin())
        return "The pin is saved, and visitors see it now."

    return act(request, href("query", q=draft.q), save, href("query", **draft.model_dump()))


@router.post("/synonyms")
def save_synonyms(request: Request, draft: Annotated[Draft, Form()]) -> Response:
    def save() -> str:
        services_of(request).change(ADD_SYNONYMS, synonyms=draft.synonyms())
        return "The synonyms are saved, and every search uses them now."

    return act(request, href("query", q=draft.q), save, href("query", **draft.model_dump()))
