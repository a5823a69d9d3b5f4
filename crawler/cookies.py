"""Cookie sharing: a host's cookies travel with its lease, so all shards of a domain have them."""

from collections.abc import Iterable
from contextlib import suppress

from aiohttp.abc import AbstractCookieJar
from yarl import URL

MAX_SHARED_COOKIES = 50
MAX_COOKIE_BYTES = 8 << 10

# By domain and cookie name: the URL that set it, and its Set-Cookie header.
CookieState = dict[str, dict[bytes, tuple[str, bytes]]]


class SharedCookies:
    """One host's cookies. Those of other domains are passed on, and never enter this jar."""

    def __init__(self, domain: str, jar: AbstractCookieJar) -> None:
        self._domain = domain
        self._jar = jar
        self.state: CookieState = {}

    def record(self, url: str, set_cookies: Iterable[str]) -> None:
        """Record Set-Cookie headers for the next lease holder. The jar has them already."""
        for header in set_cookies:
            own, raw = self.state.setdefault(self._domain, {}), header.encode(errors="replace")
            if len(raw) <= MAX_COOKIE_BYTES:
                name = raw.partition(b"=")[0]
                own.pop(name, None)
                own[name] = url, raw
            if len(own) > MAX_SHARED_COOKIES:
                del own[next(iter(own))]

    def restore(self, state: CookieState) -> None:
        known = self.state.get(self._domain, {})
        for name, (url, header) in state.get(self._domain, {}).items():
            if known.get(name) != (url, header):
                with suppress(ValueError):
                    self._jar.update_cookies_from_headers([header.decode()], URL(url, encoded=True))
        self.state = state
