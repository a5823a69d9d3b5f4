"""Sitemap discovery and parsing: XML, sitemap indexes, feeds and plain text, gzipped or not."""

import asyncio
import codecs
import html
import re
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import webencodings
from lxml import etree

from crawler.compression import GZIP_MAGIC, BadCompression, BodyDecoder
from crawler.download import Failure, Result
from crawler.recency import Listing
from crawler.robots import RobotsCache
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.urls import MAX_URL_LENGTH, canonical

MAX_SITEMAP_BYTES = 64 << 20
MAX_SITEMAP_URLS = 1_000_000
MAX_SITEMAP_NESTING = 100

TOO_LARGE = f"only the first {MAX_SITEMAP_BYTES >> 20} MiB were read"
NO_SITEMAP = "it is not a sitemap"

_ROOT = re.compile(rb"<(?:\w{1,20}:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>/]")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w-]{1,40})""")
_TEXT_LINE = re.compile(rb"(?<![^\r\n])[ \t]*(https?://[^\r\n]*)", re.IGNORECASE)
_AMPERSAND = "\ue026"  # a private-use character
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_CONTROLS = bytes(byte for byte in range(32) if byte not in b"\t\r\n")
_START = 1 << 16  # bytes in which a declaration is looked for
_PAGE_PLACES = (["url", "loc"], ["item", "link"])
_DATE_PLACES = (["url", "lastmod"], ["entry", "updated"])
_MAX_DATE_LENGTH = 40

MAX_SITEMAPS = 1000


@dataclass
class Sitemap:
    """The canonical URLs in one sitemap file. Those before a `problem` still count."""

    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    dates: dict[str, str] = field(default_factory=dict)  # of the pages that have a `lastmod`
    problem: str = ""
    is_missing: bool = False  # the server has no sitemap here, or does not offer it

    def add(self, urls: list[str], href: str, base: str) -> None:
        if len(self.pages) + len(self.sitemaps) >= MAX_SITEMAP_URLS:
            raise _PastLimit(f"only the first {MAX_SITEMAP_URLS:,} addresses were read")
        if 0 < len(href) <= MAX_URL_LENGTH and (url := canonical(href, base)):
            urls.append(url)


class _PastLimit(Exception):
    """Stops the parsing of a sitemap."""


def parse_sitemap(url: str, body: bytes) -> Sitemap:
    sitemap = Sitemap()
    if body.startswith(GZIP_MAGIC):
        body, sitemap.problem = _unzipped(body)
    body = _as_utf8(body)
    try:
        if root := _ROOT.search(body):
            # Starting at the root drops junk, and the DOCTYPE with every entity it defines.
            _read_xml(body[root.start() :], url, sitemap)
        else:
            _read_text(body, url, sitemap)
    except _PastLimit as limit:
        sitemap.problem = str(limit)
    return sitemap


def _unzipped(data: bytes) -> tuple[bytes, str]:
    body = BodyDecoder("gzip", MAX_SITEMAP_BYTES)
    try:
        body.feed(data)
        body.check_complete()
    except BadCompression as error:
        return body.content(), f"the file {error}"
    return body.content(), TOO_LARGE if body.overflowed else ""


def _as_utf8(body: bytes) -> bytes:
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace").encode()
    declared = _DECLARED_ENCODING.search(body, 0, _START)
    encoding = webencodings.lookup(declared[1].decode()) if declared else None
    if encoding is None or encoding.name.startswith("utf-"):
        return body.removeprefix(codecs.BOM_UTF8)
    return str(encoding.codec_info.decode(body, "replace")[0]).encode()


def _read_text(body: bytes, url: str, sitemap: Sitemap) -> None:
    if not body[:_START].lstrip().startswith(b"<"):
        for line in _TEXT_LINE.finditer(body):
            sitemap.add(sitemap.pages, line[1].decode(errors="replace").strip(), url)
    if not sitemap.pages and not sitemap.problem:
        sitemap.problem = NO_SITEMAP


class _Collector:
    """An lxml parser target that collects URLs and builds no tree. It ignores namespaces."""

    def __init__(self, url: str, sitemap: Sitemap) -> None:
        self._url = url
        self._sitemap = sitemap
        self._open: list[str] = []
        self._text = ""
        self._date = ""  # of the open entry, before or after its address
        self._pages_before = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self._open) >= MAX_SITEMAP_NESTING:
            raise _PastLimit(f"its elements nest deeper than {MAX_SITEMAP_NESTING} levels")
        self._open.append(tag.rpartition("}")[2].rpartition(":")[2])
        self._text = ""
        is_entry_link = self._open[-2:] == ["entry", "link"]
        if is_entry_link and attributes.get("rel", "alternate") == "alternate":
            href = _unescaped(attributes.get("href", ""))
            self._sitemap.add(self._sitemap.pages, href, self._url)

    def data(self, text: str) -> None:
        if len(self._text) <= MAX_URL_LENGTH:
            self._text = (self._text + text).lstrip()

    def end(self, tag: str) -> None:
        place = self._open[-2:]
        if place in _PAGE_PLACES:
            self._sitemap.add(self._sitemap.pages, _unescaped(self._text), self._url)
        elif place == ["sitemap", "loc"]:
            self._sitemap.add(self._sitemap.sitemaps, _unescaped(self._text), self._url)
        elif place in _DATE_PLACES:
            self._date = self._text[:_MAX_DATE_LENGTH].strip()
        elif place[-1:] in (["url"], ["entry"]):
            pages = self._sitemap.pages
            if self._date and len(pages) > self._pages_before:
                self._sitemap.dates[pages[-1]] = self._date
            self._date, self._pages_before = "", len(pages)
        del self._open[-1:]

    def close(self) -> None:
        pass


def _read_xml(xml: bytes, url: str, sitemap: Sitemap) -> None:
    target: Any = _Collector(url, sitemap)  # the stubs ask for callbacks that are optional
    parser = etree.XMLParser(target=target, recover=True, no_network=True, huge_tree=True)
    with suppress(etree.XMLSyntaxError):
        etree.fromstring(_without_references(xml), parser)
    if parser.error_log.filter_from_fatals() and not sitemap.problem:
        sitemap.problem = "its XML is not well-formed, so addresses may be missing"


def _without_references(xml: bytes) -> bytes:
    """Hand-made sitemaps leave the & of a query bare, and after one error libxml2 drops them all.

    So the parser is shown none, and `_unescaped` reads the references in each address.
    """
    valid = xml.translate(None, _CONTROLS).decode(errors="replace").encode()
    return valid.replace(b"&", _AMPERSAND.encode())


def _unescaped(text: str) -> str:
    text = text.strip().replace(_AMPERSAND, "&")
    return _REFERENCE.sub(lambda found: html.unescape(found[0]), text)


class SitemapCrawl:
    """Finds one origin's sitemaps, and follows their indexes and redirects. Use it once."""

    def __init__(self, robots: RobotsCache, fetch: Callable[[str, int], Awaitable[Result]]) -> None:
        self._robots, self._fetch = robots, fetch
        self._requested: set[str] = set()

    async def run(self, site: str) -> Listing:
        """The pages listed, and one line for each problem. Having no sitemap is none."""
        rules = await self._robots.rules(site)
        if isinstance(rules, Failure):
            return Listing(problems=[f"the sitemaps of {site} could not be found: {rules.reason}"])
        listed = [url for href in rules.file.sitemaps if (url := canonical(href, f"{site}/"))]
        waiting = deque(listed or [f"{site}/sitemap.xml"])
        pages: dict[str, str] = {}
        problems = []
        while waiting:
            url = waiting.popleft()
            if url in self._requested:
                continue
            if len(self._requested) >= MAX_SITEMAPS or len(pages) >= MAX_SITEMAP_URLS:
                limits = f"{MAX_SITEMAPS:,} files or {MAX_SITEMAP_URLS:,} addresses"
                problems.append(f"the sitemaps of {site} go on past the limit of {limits}")
                break
            sitemap = await self._read(url)
            if sitemap.is_missing and not listed and url == f"{site}/sitemap.xml":
                return Listing(absence=f"sitemap {url}: {sitemap.problem}")
            for page in sitemap.pages:
                pages[page] = max(pages.get(page, ""), sitemap.dates.get(page, ""))
            # One more than can be read, so that the limit is reported.
            waiting.extend(list(dict.fromkeys(sitemap.sitemaps))[: MAX_SITEMAPS + 1])
            if sitemap.problem:
                problems.append(f"sitemap {url}: {sitemap.problem}")
        return Listing(pages, problems)

    async def _read(self, url: str) -> Sitemap:
        chain = set()
        for _ in range(MAX_REDIRECTS + 1):
            chain.add(url)
            self._requested.add(url)
            reply = await self._fetch(url, MAX_SITEMAP_BYTES)
            if isinstance(reply, Failure):
                is_missing = reply.outcome in (Outcome.BROKEN, Outcome.BLOCKED)
                return Sitemap(problem=reply.reason, is_missing=is_missing)
            if not reply.target:
                sitemap = await asyncio.to_thread(parse_sitemap, url, reply.body or b"")
                if reply.overflowed:
                    sitemap.problem = TOO_LARGE
                sitemap.is_missing = sitemap.problem == NO_SITEMAP
                return sitemap
            url = reply.target
            if url in self._requested and url not in chain:
                return Sitemap()
        return Sitemap(problem=f"it redirects more than {MAX_REDIRECTS} times")
