"""A domain's cookies from one host, which travel with its baton so that all shards have them."""

from collections.abc import Iterable
from contextlib import suppress

from aiohttp.abc import AbstractCookieJar
from yarl import URL

MAX_SHARED_COOKIES = 50
MAX_COOKIE_BYTES = 8 << 10

# By domain and cookie name: the URL that set it, and its Set-Cookie header.
CookieNotes = dict[str, dict[bytes, tuple[str, bytes]]]


class SharedCookies:
    """Other domains' cookies are only carried along, and never enter the jar."""

    def __init__(self, domain: str, jar: AbstractCookieJar) -> None:
        self._domain = domain
        self._jar = jar
        self.notes: CookieNotes = {}

    def note(self, url: str, set_cookies: Iterable[str]) -> None:
        """Remember headers that the jar has taken already."""
        for header in set_cookies:
            own, raw = self.notes.setdefault(self._domain, {}), header.encode(errors="replace")
            if len(raw) <= MAX_COOKIE_BYTES:
                name = raw.partition(b"=")[0]
                own.pop(name, None)
                own[name] = url, raw
            if len(own) > MAX_SHARED_COOKIES:
                del own[next(iter(own))]

    def adopt(self, notes: CookieNotes) -> None:
        known = self.notes.get(self._domain, {})
        for name, (url, header) in notes.get(self._domain, {}).items():
            if known.get(name) != (url, header):
                with suppress(ValueError):
                    self._jar.update_cookies_from_headers([header.decode()], URL(url, encoded=True))
        self.notes = notes
