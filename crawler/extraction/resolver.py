"""Hrefs to canonical URLs. Most repeat from page to page, so answers are kept for each folder."""

import re

from crawler.extraction.limits import MAX_BASE_LENGTH, MAX_HREF_LENGTH, LimitExceeded
from crawler.extraction.tags import without_block_breaks
from webcore.urls import canonical

_REMEMBERED_BYTES = 16_000_000
_ENTRY_BYTES = 150
# An href without a path names the base itself, and not something in the base's folder.
_PATHLESS = re.compile(r"[\x00-\x20]*+(?:https?:)?(?:[?#]|[\x00-\x20]*+\Z)", re.IGNORECASE)
# A relative path that needs no escaping, and has dot segments only at its start.
_PLAIN_PATH = re.compile(r"((?:\.\./)*+)(?:[\w-][\w.-]*+/?+)++#?", re.ASCII)
_IGNORED_IN_URLS = re.compile("[\t\n\r]")
_FOREIGN_BASE = re.compile(r"\s*(?!https?:|data:|javascript:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class _Memory:
    """Forgets everything when it is full. A race between threads can only lose an entry."""

    def __init__(self) -> None:
        self._folders: dict[tuple[str, str], dict[str, str]] = {}
        self.size = 0

    def of_folder(self, folder: str, encoding: str) -> dict[str, str]:
        if self.size > _REMEMBERED_BYTES:
            self._folders, self.size = {}, 0
        if (folder, encoding) not in self._folders:
            self.size += len(folder) + 2 * _ENTRY_BYTES
        return self._folders.setdefault((folder, encoding), {})


_memory = _Memory()


class Resolver:
    """Resolves the hrefs of one page. `known` holds answers that need no call."""

    def __init__(self, url: str, base_href: str | None, encoding: str) -> None:
        self.base: str | None = url
        if base_href is not None and _FOREIGN_BASE.match(base_href):
            self.base = None  # such as file:, under which only absolute links work
        elif base_href is not None:
            written = without_block_breaks(base_href[:MAX_HREF_LENGTH])
            self.base = canonical(written, url, encoding) or url
        if len(self.base or "") > max(MAX_BASE_LENGTH, len(url)):
            raise LimitExceeded(f"its base URL is longer than {MAX_BASE_LENGTH:,} characters")
        self._encoding = encoding
        self._folder = (self.base or "").partition("?")[0].rpartition("/")[0]
        self.known = _memory.of_folder(self._folder, encoding)

    def resolve(self, href: str) -> str | None:
        before, mark, _ = href[:MAX_HREF_LENGTH].partition("#")
        if not before:
            return self.base
        href = before + mark  # the mark keeps a space before it from being trimmed
        if url := self.known.get(href):
            return url
        if self.base and (plain := _PLAIN_PATH.fullmatch(href)):
            steps_up = min(plain.end(1) // len("../"), self._folder.count("/") - len("//"))
            url = f"{self._folder.rsplit('/', steps_up)[0]}/{before[plain.end(1) :]}"
        else:
            url = canonical(without_block_breaks(href), self.base, self._encoding)
            if not url or _PATHLESS.match(_IGNORED_IN_URLS.sub("", href)):
                return url
        self.known[href] = url
        _memory.size += len(href) + len(url) + _ENTRY_BYTES
        return url
