"""What the screens share: rendering a page, reporting an action's outcome, and error pages."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, cast
from urllib.parse import urlencode

from babel.dates import format_timedelta
from fastapi import Form, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup
from starlette.exceptions import HTTPException

from quadrank.console.guard import ForgedFormError
from quadrank.console.services import Services
from quadrank.console.sessions import Message, Session
from searchapi.web import assets, templating
from searchapi.web.errors import HTTPError
from webcore.errors import NoSnapshotError, QuadrankError, UsageError, describe_os_error

Field = Annotated[str, Form()]

FILES = assets.StaticFiles(assets.FOLDER, Path(__file__).with_name("static"))

_OWN_PAGE = re.compile(r"[a-z][a-z.-]*(?:\?[!-~]*)?")
_NOTHING_YET = "nothing has been ranked yet; start a run on the overview, and let it finish"


def href(page: str, **parameters: object) -> str:
    """Links are relative, so that the console works under any path of a proxy."""
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{page}?{query}" if query else page


def own_page(target: str) -> str:
    """`target` if it is a page of the console, and otherwise the overview."""
    return target if _OWN_PAGE.fullmatch(target) else "./"


def ago(moment: str) -> Markup:
    then = datetime.fromisoformat(moment)
    age = then - datetime.now(UTC)
    text = "just now" if age.total_seconds() > -60 else _span(age.total_seconds(), True)
    return Markup('<time datetime="{}" title="{:%d %B %Y, %H:%M} UTC">{}</time>').format(
        moment, then, text
    )


def duration(start: str, end: str) -> str:
    return _span((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())


def _span(seconds: float, with_direction: bool = False) -> str:
    return format_timedelta(int(seconds), threshold=1.5, add_direction=with_direction, locale="en")


_loader = ChoiceLoader([PackageLoader("quadrank.console"), PackageLoader("searchapi.web")])
_templates = templating.templates.overlay(loader=_loader)
_templates.filters = _templates.filters | {"ago": ago, "number": "{:,}".format}


def services_of(request: Request) -> Services:
    return cast(Services, request.app.state.services)


def session_of(request: Request) -> Session:
    return cast(Session, request.state.session)


def render(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    site, session = services_of(request).searcher.settings(), request.state.session
    root, logo = "../" * (request.scope["raw_path"].count(b"/") - 1), assets.logo_url(site)
    values.update(
        site=site,
        root=root,
        logo=logo and root + logo,
        static=lambda name: root + FILES.url(site, name),
        session=session,
        href=href,
        duration=duration,
    )
    return Response(_templates.get_template(template).render(values), status, None, "text/html")


def act(
    request: Request, then: str, action: Callable[[], str | Message], if_failed: str = ""
) -> Response:
    """Does what a form asks for, and leads to a page that says how it went."""
    try:
        outcome = action()
    except QuadrankError as error:
        outcome, then = Message(_explained(error), is_problem=True), if_failed or then
    session_of(request).messages.append(Message(outcome) if isinstance(outcome, str) else outcome)
    return RedirectResponse(own_page(then), 303)


def _explained(error: QuadrankError) -> str:
    return _NOTHING_YET if "nothing has been ranked yet" in str(error) else str(error)


def error_page(request: Request, error: Exception) -> Response:
    match error:
        case ForgedFormError():
            status, detail = 403, "the form is from an earlier session; open its page again"
        case RequestValidationError():
            status, detail = 400, f"the value of {error.errors()[0]['loc'][-1]} is wrong"
        case HTTPException(status_code=status) | HTTPError(status=status):
            detail = "there is no such page" if status in (404, 405) else "the form cannot be read"
        case QuadrankError():
            is_fine = isinstance(error, NoSnapshotError)
            status = 200 if is_fine else 400 if isinstance(error, UsageError) else 503
            detail = _explained(error)
        case OSError():
            status, detail = 503, describe_os_error(error)
        case _:
            status, detail = 500, "it failed unexpectedly; the server's log has the cause"
    return render(request, "problem.html", status, detail=detail, path=request.scope["path"][1:])
