"""Authentication: which requests carry a domain's configured headers and basic-auth password."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence

from webcore.settings import Domain
from webcore.urls import host_key


class DomainAuth:
    def __init__(self, domain: Domain, owns: Callable[[str], bool], roots: Sequence[str]) -> None:
        self._domain = domain
        self._owns = owns
        self._own_hosts = {host_key(domain.root)}
        self._headers = dict(domain.headers)
        if domain.basic_auth:
            secret = b64encode(":".join(domain.basic_auth).encode()).decode()
            self._headers["Authorization"] = f"Basic {secret}"
        others = (root for root in roots if root != domain.root)
        self._others_hosts = set(map(host_key, others)) if self._headers else set()

    def for_page(self, url: str) -> Mapping[str, str]:
        if not self._headers or not self._owns(url) or not self._was_configured(url):
            return {}
        self._own_hosts.add(host_key(url))
        return self.for_site_file(url)

    def for_site_file(self, url: str) -> Mapping[str, str]:
        """Headers for robots.txt and sitemaps, even out of scope if the host is not shared."""
        if self._domain.root.startswith("https:") and not url.startswith("https:"):
            return {}
        host = host_key(url)
        has_host_alone = host in self._own_hosts and host not in self._others_hosts
        is_own = has_host_alone or (self._owns(url) and self._was_configured(url))
        return self._headers if is_own else {}

    def _was_configured(self, url: str) -> bool:
        """A root's redirect can move the scope to another host, which must not get the password."""
        return bool(self._domain.scope) or _name(url) == _name(self._domain.root)


def _name(url: str) -> str:
    name, colon, port = host_key(url).rpartition(":")
    return name if colon and port.isdigit() else host_key(url)
