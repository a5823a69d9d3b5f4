"""URL patterns, as the config's `exclude` and `hidden` lists use them."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from xxhash import xxh3_64_intdigest

from webcore.urls import canonical, twin_key

_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_SCHEME_AND_WWW = re.compile(r"^(?:https?://)?(?:www\.)?", re.IGNORECASE)


class _Pattern:
    """Matched piece by piece, since a regular expression with many stars can take for ever."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._from_path = text.startswith("/")
        body = text if self._from_path else _with_plain_host(text)
        self._to_end = body.endswith("$")
        self._pieces = [unquote(piece) for piece in body.removesuffix("$").split("*")]

    def matches(self, address: str) -> bool:
        position = address.find("/") if self._from_path else 0
        first, *rest = self._pieces
        if not address.startswith(first, position):
            return False
        position += len(first)
        if not rest:
            return not self._to_end or position == len(address)
        *middle, last = rest
        for piece in middle:
            position = address.find(piece, position)
            if position < 0:
                return False
            position += len(piece)
        return address.endswith(last, position) if self._to_end else last in address[position:]


def _with_plain_host(text: str) -> str:
    host, slash, rest = _SCHEME_AND_WWW.sub("", text).partition("/")
    return (host if "*" in host else host.lower()) + slash + rest


class UrlPatterns:
    """`*` matches anything and a closing `$` the end; otherwise a pattern matches a beginning.

    That is the path's beginning if the pattern starts with `/`, and else the host's.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [_Pattern(text.strip()) for text in patterns if text.strip()]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def match(self, url: str) -> str | None:
        """The first pattern that covers the canonical `url`."""
        if not self._patterns:
            return None
        address = unquote(_SCHEME_AND_WWW.sub("", url))
        return next((each.text for each in self._patterns if each.matches(address)), None)


class HiddenPatterns(UrlPatterns):
    """An entry with no `*` also covers the page that it names under that page's other spellings.

    People paste an address from their browser, and the index may know the page by another.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        super().__init__(patterns)
        self._pages = {
            key: each.text for each in self._patterns for key in _pages_named_by(each.text)
        }

    def match(self, url: str) -> str | None:
        found = super().match(url)
        if found or not self._pages:
            return found
        address = _page_key(url)
        return self._pages.get(address) or self._pages.get(address[address.find("/") :])


class Removed:
    """Pages that are out of every answer, under any scheme, `www.` and closing slash or index."""

    def __init__(self, urls: Iterable[str] = ()) -> None:
        self.keys = frozenset(map(spelling_key, urls))

    def __bool__(self) -> bool:
        return bool(self.keys)

    def __contains__(self, url: str) -> bool:
        return spelling_key(url) in self.keys


def spelling_key(url: str) -> int:
    """64 bits that the spellings of a page's URL share. Indexes store it."""
    key = unquote(f"{twin_key(url).rstrip('/')}?{url.partition('?')[2]}")
    return xxh3_64_intdigest(key.encode(errors="replace"))


def _pages_named_by(entry: str) -> Iterator[str]:
    """The key of the page, which begins with `/` if it is on any host."""
    text = entry.removesuffix("$")
    if "*" in text or text.endswith(("?", "=", "&")):  # it is the beginning of many
        return
    if text.startswith("/"):
        if url := canonical(f"http://host{text}"):
            yield _page_key(url).removeprefix("host")
    elif url := canonical(text if _SCHEME.match(text) else f"http://{text}"):
        yield _page_key(url)


def _page_key(url: str) -> str:
    """Equal for canonical URLs that differ only in scheme, `www.` or a closing index file."""
    return unquote(f"{twin_key(url)}?{url.partition('?')[2]}")
