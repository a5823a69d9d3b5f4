"""What a crawl learns about a URL. These values are stored: add fields only with a default."""

from enum import StrEnum
from typing import Literal, get_args

from msgspec import Struct

MAX_REDIRECTS = 20

# Indexes store a member's position, so new members go last.
FileType = Literal["html", "pdf", "word", "slides", "sheet", "text"]
FILE_TYPES: tuple[FileType, ...] = get_args(FileType)


class Outcome(StrEnum):
    """What became of a URL. Tables store a member's position, so new members go last."""

    PAGE = "page"
    DOCUMENT = "document"
    REDIRECT = "redirect"
    TWIN = "twin"  # a duplicate of another URL, which represents both
    BROKEN = "broken"  # a lasting refusal by the server, such as 404
    FAILED = "failed"  # may work another time: no answer, 429, 5xx, a bad certificate
    BLOCKED = "blocked"  # by a rule in robots.txt
    REFUSED = "refused"  # by one of our limits, or by the address guard
    TOO_DEEP = "too-deep"
    OUT_OF_SCOPE = "out-of-scope"
    EXCLUDED = "excluded"
    NOFOLLOW = "nofollow"
    TRAP = "trap"
    CAPPED = "capped"
    UNVISITED = "unvisited"  # new to a domain that was not crawled this time


class Visit(Struct, frozen=True, omit_defaults=True, rename={"fingerprint": "recipe"}):
    """The result of fetching one URL, successful or not."""

    url: str
    outcome: Outcome
    reason: str = ""
    status: int = 0
    target: str = ""  # where a redirect leads
    etag: str = ""
    last_modified: str = ""
    digest: bytes = b""  # of a page's body; equal for duplicates
    noindex: bool = False
    sets_cookie: bool = False  # on a redirect
    kept: bool = False  # the previous crawl's version, kept after the failure in `reason`
    fingerprint: str = ""  # of the extractor's version and settings


class Links(Struct, frozen=True, omit_defaults=True):
    """A page's links, as canonical URLs. `urls` and `anchors` are parallel; pairs are distinct."""

    urls: list[str] = []
    anchors: list[str] = []
    unfollowed: list[str] = []  # nofollow, ugc and sponsored targets


class Text(Struct, frozen=True, omit_defaults=True):
    """What search knows of a page. Blocks are not empty, and their white space is single spaces."""

    title: str = ""
    blocks: list[str] = []
    headings: list[int] = []  # positions in `blocks`
    descriptions: list[str] = []  # text that is not shown, such as an image's `alt`
    # From each position in `blocks` on, the URL fragment that leads there, such as `page=3`.
    sections: list[tuple[int, str]] = []
    type: FileType = "html"
    date: str = ""  # YYYY-MM-DD
    language: str = ""  # a primary subtag in lower case, such as `en`


class Page(Struct, frozen=True):
    links: Links
    text: Text


class HostLease(Struct, frozen=True, rename={"state": "notes"}):
    """The right to send requests to a host. One shard holds it at a time."""

    host: str
    state: bytes = b""  # pacing, cookies and robots.txt; opaque outside the crawler
