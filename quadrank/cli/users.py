"""`quadrank user add`, `remove` and `list`."""

import getpass
import sys
from typing import Annotated

from msgspec.structs import astuple
from typer import Argument

from quadrank.cli.options import Json
from quadrank.cli.output import print_line, print_table, say, show
from quadrank.jobs import users
from quadrank.jobs.options import Location
from quadrank.jobs.workspace import Workspace
from webcore.errors import UsageError

Name = Annotated[str, Argument(metavar="NAME")]


def add(location: Location, name: Name, as_json: Json = False) -> None:
    """It asks for the password or, with no terminal, reads a line of standard input."""
    workspace, name = Workspace(location, say, passwords=False), users.valid_name(name)
    is_new = users.add(workspace, name, _password())
    line = f"Added {name}" if is_new else f"{name} has a new password, and is signed out"
    show({"name": name, "added": is_new}, as_json, lambda _: print_line(line))


def remove(location: Location, name: Name, as_json: Json = False) -> None:
    users.remove(Workspace(location, say, passwords=False), name := users.user_name(name))
    show({"name": name}, as_json, lambda _: print_line(f"Removed {name}, who is signed out"))


def list_(location: Location, as_json: Json = False) -> None:
    def print_users(found: users.UserList) -> None:
        if found.users:
            print_table(("User", "Password set", "By"), map(astuple, found.users))
        else:
            print_line("There is no user; add one with: quadrank user add NAME")

    show(users.users(Workspace(location, say, passwords=False)), as_json, print_users)


def _password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.buffer.readline().decode("utf-8-sig", "replace").rstrip("\r\n")
    try:
        password = getpass.getpass("Password: ")
        if getpass.getpass("The same again: ") == password:
            return password
    except EOFError:
        raise UsageError("no password was given") from None
    raise UsageError("the two passwords differ; try again")
