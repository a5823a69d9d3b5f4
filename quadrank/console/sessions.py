"""Who is signed in, and who may try to. Sessions live in memory, so a restart ends them."""

import hashlib
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from limits import parse_many
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from quadrank.jobs.users import is_password, password_hash
from webcore.changes import Change
from webcore.errors import UsageError

# Wrong passwords. Behind a proxy all users have one address, so that gets more.
_LIMITS = {"user": parse_many("5/minute; 30/hour"), "address": parse_many("20/minute; 200/hour")}


class Message(NamedTuple):
    text: str
    is_problem: bool = False


@dataclass
class Session:
    account: Change  # the session ends when that is no longer the user's latest
    expires: float
    csrf_token: str = field(default_factory=secrets.token_urlsafe)
    messages: list[Message] = field(default_factory=list)  # for the next page


class WrongPasswordError(UsageError):
    def __init__(self) -> None:
        super().__init__("the name or the password is wrong")


class ThrottledError(UsageError):
    def __init__(self, seconds: int) -> None:
        minutes = math.ceil(seconds / 60)
        wait = "a minute" if minutes == 1 else f"{minutes} minutes"
        super().__init__(f"there were too many wrong passwords; try again in {wait}")
        self.seconds = seconds


class Sessions:
    def __init__(self, accounts: Callable[[], Mapping[str, Change]]) -> None:
        self._accounts = accounts
        self._sessions: dict[bytes, Session] = {}
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._checking = (
            threading.Lock()
        )  # a hash takes 64 MB, and attempts must be counted in turn
        self._no_account = password_hash(secrets.token_hex())  # so that every name takes as long

    def find(self, token: str) -> Session | None:
        session = self._sessions.get(_key(token))
        if session is None or time.time() >= session.expires:
            return None
        return session if self._accounts().get(session.account.user) == session.account else None

    def check_password(self, user: str, password: str, address: str) -> Change:
        """The user's account. Raises WrongPasswordError or ThrottledError."""
        subjects = {"user": _key(user).hex(), "address": address}
        limits = [(limit, kind, subjects[kind]) for kind in subjects for limit in _LIMITS[kind]]
        with self._checking:
            if reached := [each for each in limits if not self._limiter.test(*each)]:
                end = max(self._limiter.get_window_stats(*each).reset_time for each in reached)
                raise ThrottledError(max(math.ceil(end - time.time()), 1))
            account = self._accounts().get(user)
            stored = account.password_hash if account else self._no_account
            if is_password(password, stored) and account:
                return account
            for each in limits:
                self._limiter.hit(*each)
            raise WrongPasswordError

    def begin(self, account: Change, seconds: float) -> str:
        """Returns the token for the cookie."""
        now, token = time.time(), secrets.token_urlsafe()
        for key, each in list(self._sessions.items()):
            if each.expires <= now:
                self._sessions.pop(key, None)
        self._sessions[_key(token)] = Session(account, now + seconds)
        return token

    def end(self, token: str) -> None:
        self._sessions.pop(_key(token), None)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()
