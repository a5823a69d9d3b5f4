"""Which domain owns a URL."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from webcore.errors import UsageError
from webcore.patterns import UrlPatterns
from webcore.urls import host_key, path_of, typed_url

if TYPE_CHECKING:  # the settings validate scopes with this module
    from webcore.settings import Domain


class Scope(NamedTuple):
    """A folder of a host, or of a host and all hosts below it. `folder` ends in a slash."""

    host: str
    folder: str
    subdomains: bool = False

    def __str__(self) -> str:
        return f"{'*.' if self.subdomains else ''}{self.host}{self.folder}"


def parse_scope(text: str) -> Scope:
    """Read `example.edu/folder/`, `*.example.edu` or a URL."""
    address = text.strip().rpartition("://")[2].removesuffix("/*")
    subdomains = address.startswith("*.")
    address = address.removeprefix("*.")
    if "*" in address:
        raise UsageError(f"the scope {text!r} may have a * only at its start, as in *.example.edu")
    scheme = "https://" if text.strip().lower().startswith("https:") else "http://"
    url = typed_url(scheme + address)
    return Scope(host_key(url), folder_of(url), subdomains)


def is_folder(url: str) -> bool:
    """Whether `url` names a folder below its host's top."""
    path = path_of(url)
    return path != "/" and "." not in path.rpartition("/")[2]


def folder_of(url: str) -> str:
    path = path_of(url)
    return path.rstrip("/") + "/" if is_folder(url) else path[: path.rfind("/") + 1]


class Scopes:
    """The scopes of all domains. `moved` gives, by name, the new roots of those that moved.

    A domain that moved keeps its old scope too, so that links to the old address still count.
    """

    def __init__(self, domains: Sequence["Domain"], moved: Mapping[str, str] | None = None) -> None:
        self._exclusions = [UrlPatterns(domain.exclude) for domain in domains]
        self._scopes = _scopes_of(domains, moved or {})
        claims: dict[Scope, int] = {}
        for number, scopes in enumerate(self._scopes):
            for scope in scopes:
                if claims.setdefault(scope, number) != number:
                    raise UsageError(
                        f"{domains[claims[scope]].name} and {domains[number].name} both claim "
                        f"{scope}; remove one, or give each a scope of its own"
                    )
        self._by_host: dict[tuple[str, bool], list[tuple[str, int]]] = defaultdict(list)
        for scope in sorted(claims, key=lambda scope: -len(scope.folder)):
            self._by_host[scope.host, scope.subdomains].append((scope.folder, claims[scope]))
        self._wildcards = any(scope.subdomains for scope in claims)

    def owner(self, url: str) -> int | None:
        """The domain with the longest scope around `url`. A named host beats a wildcard."""
        host = host_key(url)
        scopes = self._by_host.get((host, False), ())
        if not (scopes or self._wildcards):
            return None
        if scopes and scopes[0][0] == "/":  # the whole host is one domain's
            return scopes[0][1]
        path = path_of(url) + "/"
        for folder, number in scopes:
            if path.startswith(folder):
                return number
        while host and self._wildcards:
            for folder, number in self._by_host.get((host, True), ()):
                if path.startswith(folder):
                    return number
            host = host.partition(".")[2]
        return None

    def owns(self, domain: int, url: str) -> bool:
        return self.owner(url) == domain

    def excluded(self, url: str, domain: int) -> str | None:
        """The pattern by which `domain` leaves `url` out."""
        return self._exclusions[domain].match(url)

    def describe(self, domain: int) -> str:
        return ", ".join(map(str, self._scopes[domain]))


def _scopes_of(domains: Sequence["Domain"], moved: Mapping[str, str]) -> list[list[Scope]]:
    roots = [[d.root, moved[d.name]] if d.name in moved else [d.root] for d in domains]
    listed = [[parse_scope(text) for text in domain.scope] for domain in domains]
    domains_on = Counter(
        host
        for own_roots, own_scopes in zip(roots, listed, strict=True)
        for host in {*map(host_key, own_roots), *(scope.host for scope in own_scopes)}
    )

    def around(root: str, first: str) -> Scope:
        host = host_key(root)
        stays_a_folder = is_folder(first) and host == host_key(first)
        is_narrow = is_folder(root) or stays_a_folder or domains_on[host] > 1
        return Scope(host, folder_of(root) if is_narrow else "/")

    return [
        list(
            dict.fromkeys([*(scopes or [around(first, first)]), *(around(r, first) for r in later)])
        )
        for (first, *later), scopes in zip(roots, listed, strict=True)
    ]
