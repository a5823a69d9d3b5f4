"""The jobs of `user`: the console's accounts, which are kept among the cluster's changes."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import AbstractContextManager

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from msgspec import Struct

from quadrank.jobs.changes import make_change, stored_changes
from quadrank.jobs.workspace import Workspace
from webcore.changes import REMOVE_USER, SET_PASSWORD, Change, accounts_in
from webcore.errors import UsageError
from webcore.validators import shown
from webcore.wire.cluster import Endpoints

MIN_PASSWORD, MAX_PASSWORD = 8, 1000  # characters

_NAME = re.compile(r"\w[\w.@+'-]{0,99}")
_hasher = PasswordHasher()


class User(Struct, frozen=True):
    name: str
    password_set: str  # when
    by: str


class UserList(Struct, frozen=True):
    users: list[User]


def user_name(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().lower()


def valid_name(typed: str) -> str:
    if not _NAME.fullmatch(name := user_name(typed)):
        raise UsageError(
            f"{shown(typed)} is no name for a user; take up to 100 letters, digits and .@+-_ "
            "with no spaces"
        )
    return name


def password_hash(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise UsageError(f"the password must have {MIN_PASSWORD} to {MAX_PASSWORD:,} characters")
    return _hasher.hash(_encoded(password))


def is_password(password: str, stored_hash: str) -> bool:
    try:
        return _hasher.verify(stored_hash, _encoded(password))
    except VerificationError:
        return False


def _encoded(password: str) -> bytes:
    """Keyboards differ in how they compose accents."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


def add(workspace: Workspace, name: str, password: str) -> bool:
    """False if the user was there, and now has this password instead."""
    name, hashed, known = valid_name(name), password_hash(password), set[str]()
    with _connect(workspace) as endpoints:
        make_change(
            workspace,
            endpoints,
            SET_PASSWORD,
            lambda changes: known.update(accounts_in(changes)),
            user=name,
            password_hash=hashed,
        )
    return name not in known


def remove(workspace: Workspace, name: str) -> None:
    def check(changes: Collection[Change]) -> None:
        if user_name(name) not in accounts_in(changes):
            raise UsageError(f"there is no user {shown(name)}; list them with: quadrank user list")

    with _connect(workspace) as endpoints:
        make_change(workspace, endpoints, REMOVE_USER, check, user=user_name(name))


def users(workspace: Workspace) -> UserList:
    if workspace.is_local and not workspace.data.exists():
        return UserList([])
    with _connect(workspace) as endpoints:
        accounts = accounts_in(stored_changes(endpoints))
    return UserList([User(name, each.time, each.by) for name, each in sorted(accounts.items())])


def _connect(workspace: Workspace) -> AbstractContextManager[Endpoints]:
    """Accounts may come before the first crawl."""
    return workspace.connect(writing=workspace.is_empty)
