"""What a crawl learns about a URL. These values are stored: add fields only with a default."""

from enum import IntEnum, IntFlag, StrEnum
from typing import Literal, get_args

from msgspec import Struct

MAX_REDIRECTS = 20

# Indexes store a member's position, so new members go last.
FileType = Literal["html", "pdf", "word", "slides", "sheet", "text"]
FILE_TYPES: tuple[FileType, ...] = get_args(FileType)


ResourceKind = Literal["image", "script", "style", "media"]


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


class Role(IntEnum):
    """Where a block of text stands in a page, according to its markup."""

    CONTENT = 0
    LINK = 1  # in the content, and wholly the text of a link
    MARGIN = 2  # in a header, footer or sidebar
    MENU = 3  # in the site's navigation
    CONTROL = 4  # in a breadcrumb trail, a pager, a comment form or a login form


class Hint(IntFlag):
    """What a page's markup says about its kind."""

    PASSWORD = 1  # its content has a password field
    ARCHIVE = 2  # it calls itself an archive of a date, a tag or an author
    CATEGORY = 4
    LATER_PAGE = 8  # of a paginated listing
    FOLDER = 16  # a server's listing of files


class Markup(Struct, frozen=True, omit_defaults=True):
    """The evidence on whether a page is a duplicate, or no content."""

    canonical: str = ""
    roles: bytes = b""  # a `Role` for each block of the text
    hints: int = 0  # a set of `Hint`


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
    needs_scripts: bool = False  # the page looks empty without JavaScript, as `reason` says
    markup: Markup | None = None  # with `deduplicate` or `detect_soft_404`
    # Of a document that searches are to find: by its text, or else by its name and link text.
    file_type: FileType | None = None
    # Of all that extraction read, the body and some headers; 0 if it must run again.
    content_hash: int = 0
    references: bytes = b""  # of a page, packed; empty if they were not recorded


class Links(Struct, frozen=True, omit_defaults=True):
    """A page's links, as canonical URLs. `urls` and `anchors` are parallel; pairs are distinct."""

    urls: list[str] = []
    anchors: list[str] = []
    unfollowed: list[str] = []  # nofollow, ugc and sponsored targets
    # With `follow_pagination`, those of `urls` that are `rel=next`, and those with `hreflang`.
    next: list[str] = []
    translations: list[str] = []
    feeds: list[str] = []  # with `sitemaps`, the RSS and Atom feeds that it announces


class References(Struct, frozen=True, omit_defaults=True):
    """What only the audit needs of a page. URLs are canonical."""

    ids: list[str] = []  # that a URL's fragment can name
    # By target and fragment, the link's text. Of links within the page, only those to no id.
    fragments: dict[str, dict[str, str]] = {}
    unfollowed: dict[str, str] = {}  # by target, the link's text
    resources: dict[str, tuple[ResourceKind, str]] = {}  # with an image's `alt`
    canonical: str = ""  # unless it is the page's own URL
    nofollow: bool = False  # the page says that none of its links count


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
