"""The domains of a config, and of roots given beside it."""

import os
import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from webcore.config.document import Document, KeyPath
from webcore.config.sites import Site, root_key, split_login
from webcore.settings import Domain

Values = dict[str, Any]  # the checked keys of one table

_ADDED_TO_DEFAULTS = ("exclude", "ignore_selectors")
_LOGIN_KEYS = ("username", "password", "password_env")


def configured_domains(
    document: Document, entries: Sequence[Values], defaults: Values
) -> list[Domain]:
    """The domains of the [[domain]] tables. One that was given no name has an empty one."""
    domains: dict[tuple[str, ...], Domain] = {}
    names: set[str] = set()
    for index, entry in enumerate(entries):
        at = ("domain", index)
        domain = _configured_domain(document, at, entry, defaults)
        earlier = domains.setdefault(root_key(domain.root), domain)
        if earlier is domain and domain.name.casefold() in names:
            message = f'name "{domain.name}" belongs to an earlier domain; choose another'
            raise document.error((*at, "name"), message)
        if replace(earlier, root=domain.root) != domain:
            message = f"root {domain.root} belongs to an earlier domain; merge the two tables"
            raise document.error((*at, "root"), message)
        if domain.name:
            names.add(domain.name.casefold())
    return list(domains.values())


def site_domains(
    sites: Sequence[Site], configured: Sequence[Domain], defaults: Values
) -> list[Domain]:
    """One domain for each distinct root, with the settings that the config has for that root."""
    known = {root_key(domain.root): domain for domain in configured}
    domains: dict[tuple[str, ...], Domain] = {}
    for site in sites:
        root, login = split_login(site.root)
        key = root_key(root)
        domain = domains.get(key) or known.get(key) or _domain(root, {}, defaults)
        domains[key] = replace(
            domain, name=domain.name or site.name or "", basic_auth=login or domain.basic_auth
        )
    return list(domains.values())


def password_variable(written: str) -> str:
    """The name in NAME, $NAME, ${NAME} or %NAME%."""
    return written.lstrip("$").strip("{}%")


def _configured_domain(document: Document, at: KeyPath, entry: Values, defaults: Values) -> Domain:
    if "root" not in entry:
        raise document.error(at, '[[domain]] has no root; add root = "https://..."')
    root, login = split_login(entry["root"])
    if any(key in entry for key in _LOGIN_KEYS):
        login = _login(document, at, entry)
    own = {key: value for key, value in entry.items() if key not in ("root", *_LOGIN_KEYS)}
    if workers := own.get("workers"):
        shards = own.setdefault("shards", len(workers))
        if shards != len(workers):
            message = f"shards is {shards}, but workers lists {len(workers)}; remove shards"
            raise document.error((*at, "shards"), message)
    if login and any(name.lower() == "authorization" for name, _ in own.get("headers", ())):
        message = "headers has Authorization, but the domain has a login too; keep one of them"
        raise document.error((*at, "headers"), message)
    return replace(_domain(root, own, defaults), basic_auth=login)


def _domain(root: str, own: Values, defaults: Values) -> Domain:
    values: Values = {"name": "", **defaults, **own}
    for key in _ADDED_TO_DEFAULTS:
        values[key] = tuple(dict.fromkeys((*defaults.get(key, ()), *own.get(key, ()))))
    values["ca_pem"] = values.pop("ca_file", "")
    return Domain(root=root, **values)


def _login(document: Document, at: KeyPath, entry: Values) -> tuple[str, str]:
    if "username" not in entry:
        key = "password" if "password" in entry else "password_env"
        raise document.error((*at, key), f'{key} needs a user; add username = "..."')
    if ("password" in entry) == ("password_env" in entry):
        message = "username needs either password or password_env; give exactly one"
        raise document.error((*at, "username"), message)
    if "password" in entry:
        return entry["username"], entry["password"]
    variable = password_variable(entry["password_env"])
    if password := os.environ.get(variable):
        return entry["username"], password
    # What does not look like a variable's name may be the password itself.
    name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else "a variable"
    message = f"password_env names {name}, which is not set; export it with the password"
    raise document.error((*at, "password_env"), message)
