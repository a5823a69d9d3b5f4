"""What the audit finds. These are the keys of its JSON."""

from msgspec import Struct

from linkanalysis.flow import DomainFlow


class LinkFinding(Struct, frozen=True):
    """A target, and the pages of one domain that name it."""

    url: str
    reason: str
    lasting: bool  # False for a failure that may pass, such as a timeout or a 503
    template: bool  # on most pages of the domain, so one edit mends them all
    pages: list[str]  # the best first
    texts: list[str]  # of the link on each of them
    exposure: float  # the sum of their scores


class BrokenLink(LinkFinding, frozen=True):
    wasted: float  # the score that it would receive if the links of its pages all worked
    in_sitemap: bool


class Chain(Struct, frozen=True):
    urls: list[str]
    ends: str  # the outcome of the last URL, or why there is no last
    linking_pages: int
    pages: list[str]
    texts: list[str]


class DuplicateTitle(Struct, frozen=True):
    title: str
    pages: list[str]


class NotContent(Struct, frozen=True):
    url: str
    reason: str


class DomainAudit(Struct):
    """One domain's findings. Each list has the most important first.

    A check that could not run has its reason in `not_checked`, and None for its list. The lists
    that were released before it was so stay empty instead.
    """

    name: str
    pages: int
    broken_links: list[BrokenLink] = []
    redirect_chains: list[Chain] = []
    dead_ends: list[str] = []
    missing_titles: list[str] = []
    duplicate_titles: list[DuplicateTitle] = []
    duplicate_pages: list[list[str]] = []  # a set that spans domains is listed in each
    sitemap_orphans: list[str] = []
    needs_javascript: list[str] = []  # pages that look empty without it
    not_content: list[NotContent] = []  # ranked, but kept out of the results; nothing to fix
    broken_external: list[LinkFinding] | None = None
    missing_resources: list[LinkFinding] | None = None
    missing_fragments: list[LinkFinding] | None = None
    broken_canonicals: list[LinkFinding] | None = None
    redirected_links: list[LinkFinding] | None = None
    noindex_links: list[LinkFinding] | None = None
    blocked_links: list[LinkFinding] | None = None
    unverified: list[LinkFinding] | None = None  # asked for, with no clear answer
    not_checked: dict[str, str] = {}  # by the key of a list, why
    partly_checked: dict[str, str] = {}  # likewise, what was left out
    dismissed: int = 0


class Audit(Struct, frozen=True):
    domains: list[DomainAudit]
    flow: DomainFlow
    documents_checked: int
    documents_unchecked: int
