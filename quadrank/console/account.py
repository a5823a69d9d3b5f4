"""Signing in and out, and changing one's own password."""

from typing import cast

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from quadrank.console.guard import cookie_name
from quadrank.console.responses import Field, act, own_page, render, services_of, session_of
from quadrank.console.sessions import Sessions, ThrottledError, WrongPasswordError
from quadrank.jobs.users import MIN_PASSWORD, password_hash, user_name
from webcore.changes import SET_PASSWORD
from webcore.errors import UsageError

sign_in_router, router = APIRouter(), APIRouter()

_UNSAVED = "your session had ended, so that was not done; sign in, and do it again"


@sign_in_router.get("/sign-in")
def sign_in_page(request: Request, next: str = "", unsaved: bool = False) -> Response:
    return _form(request, next, "", _UNSAVED if unsaved else "")


@sign_in_router.post("/sign-in")
def sign_in(request: Request, name: Field = "", password: Field = "", next: Field = "") -> Response:
    sessions = _sessions(request)
    try:
        account = sessions.check_password(user_name(name), password, _address(request))
    except WrongPasswordError as error:
        return _form(request, next, name, str(error), 401)
    except ThrottledError as error:
        response = _form(request, next, name, str(error), 429)
        response.headers["Retry-After"] = str(error.seconds)
        return response
    seconds = services_of(request).workspace().settings.console.session
    response = RedirectResponse(own_page(next), 303)
    response.set_cookie(
        cookie_name(request),
        sessions.begin(account, seconds),
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    _sessions(request).end(request.cookies[cookie_name(request)])
    response = RedirectResponse("sign-in", 303)
    response.delete_cookie(cookie_name(request))
    return response


@router.get("/account")
def account_page(request: Request) -> Response:
    return render(request, "account.html", least=MIN_PASSWORD)


@router.post("/password")
def change_password(
    request: Request, old: Field = "", new: Field = "", again: Field = ""
) -> Response:
    def change() -> str:
        services, session = services_of(request), session_of(request)
        if new != again:
            raise UsageError("the two new passwords differ")
        user = _sessions(request).check_password(session.account.user, old, _address(request)).user
        services.change(SET_PASSWORD, user=user, password_hash=password_hash(new))
        session.account = services.accounts().get(user, session.account)
        return "Your password is changed, and your other sessions have ended."

    return act(request, "account", change)


def _form(request: Request, next: str, name: str, problem: str, status: int = 200) -> Response:
    services = services_of(request)
    if not services.accounts():
        problem = "there is no account yet; an administrator adds one with: quadrank user add NAME"
        if not services.searcher.live_workers():
            problem = "the accounts cannot be read, because no worker answers"
    request.state.session = None
    return render(request, "sign-in.html", status, next=next, name=name, problem=problem)


def _sessions(request: Request) -> Sessions:
    return cast(Sessions, request.app.state.sessions)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
