"""From typed roots to domains: logins, repeats and names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from msgspec.structs import replace

from webcore.config.values import BadValueError, text, without_passwords
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.scope import folder_of, is_folder
from webcore.settings import Domain
from webcore.urls import host_key, twin_key, typed_url

MAX_NAME_LENGTH = 200

# The second form lets a password hold / ? and #, unless it could be a port and a path.
_LOGIN = re.compile(
    r"""[\s<"']*(?:[a-z0-9]+://)?+"""
    r"(?P<login>[^/?#]*@|[^/?#:\[]+:(?!//|\d*[/?#]).*@)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Site:
    """A root as it was typed, and the name that it was given, if any."""

    root: str = field(repr=False)  # may hold a password
    name: str | None = None


def split_login(typed: str) -> tuple[str, tuple[str, str] | None]:
    """The canonical root of `typed`, and the user and password in it."""
    login = None
    if found := _LOGIN.match(typed):
        user, colon, password = found["login"][:-1].partition(":")
        if "://" not in found[0] and (not colon or user.lower() == "mailto"):
            raise UsageError(
                f"{printable(without_passwords(typed))} is an e-mail address; give a site's URL"
            )
        login = (unquote(user), unquote(password))
        typed = typed[: found.start("login")] + typed[found.end("login") :]
    try:
        return typed_url(typed), login
    except UsageError as error:
        raise UsageError(without_passwords(str(error))) from None


def domain_name(value: object) -> str:
    name = " ".join(text(value).split())
    if len(name) > MAX_NAME_LENGTH:
        raise BadValueError(f"is longer than {MAX_NAME_LENGTH} characters; shorten it")
    return name


def root_key(root: str) -> tuple[str, str]:
    """Equal for roots that differ only in scheme, `www.`, or a closing slash or index file."""
    return twin_key(root).rstrip("/"), root.partition("?")[2]


def named(domains: Sequence[Domain]) -> tuple[Domain, ...]:
    """`domains`, each with a name of its own. Those with an empty name get the default."""
    names = [domain.name or _default_name(domain.root) for domain in domains]
    uses = Counter(name.casefold() for name in names)
    taken: Counter[str] = Counter()
    result = []
    for domain, name in zip(domains, names, strict=True):
        if uses[name.casefold()] > 1:
            place = _host_and_folder(domain.root)
            name = f"{name} ({place})" if domain.name else place
        unique = name = name[:MAX_NAME_LENGTH]
        while taken[unique.casefold()]:
            taken[name.casefold()] += 1
            suffix = f" ({taken[name.casefold()]})"
            unique = name[: MAX_NAME_LENGTH - len(suffix)] + suffix
        taken[unique.casefold()] += 1
        result.append(replace(domain, name=unique))
    return tuple(result)


def _default_name(root: str) -> str:
    return _host_and_folder(root) if is_folder(root) else host_key(root)


def _host_and_folder(root: str) -> str:
    return host_key(root) + " ".join(printable(unquote(folder_of(root))).rstrip("/").split())
