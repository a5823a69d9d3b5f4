"""Sites as users give them: which roots are the same site, and what each domain is named."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from msgspec.structs import replace

from webcore.plaintext import printable
from webcore.scope import folder_of, is_folder
from webcore.settings import Domain
from webcore.urls import host_key, twin_key
from webcore.validators import MAX_NAME_LENGTH


@dataclass(frozen=True)
class Site:
    """A root as it was typed, and the name that it was given, if any."""

    root: str = field(repr=False)  # may hold a password
    name: str | None = None


def root_key(root: str) -> tuple[str, str]:
    """Equal for roots that differ only in scheme, `www.`, or a closing slash or index file."""
    return twin_key(root).rstrip("/"), root.partition("?")[2]


def named(domains: Sequence[Domain]) -> tuple[Domain, ...]:
    """`domains`, with unique names. An empty name is replaced by one made from the root."""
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
