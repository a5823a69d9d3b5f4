"""A domain's findings as one list, in the words of its owner; dismissing and comparing them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from msgspec.structs import replace

from linkanalysis.audit.results import BrokenLink, Chain, DomainAudit, DuplicateTitle, LinkFinding
from linkanalysis.spreadsheets import Cells, as_csv
from webcore.changes import Dismissal

CSV_COLUMNS = ("domain", "problem", "url", "found_on", "detail", "wasted", "link_text")


class Priority(IntEnum):
    FAULT = 0  # a visitor meets an error
    FLAW = 1  # a page is harder to find or to use than it should be
    NOTE = 2  # it may be meant


class Problem(NamedTuple):
    name: str  # in the spreadsheet, and in a dismissal
    key: str  # in `DomainAudit`
    priority: Priority
    one: str  # what a single finding is called
    heading: str
    advice: str


PROBLEMS = {
    each.name: each
    for each in (
        Problem(
            "broken link",
            "broken_links",
            Priority.FAULT,
            "Broken link",
            "Broken links",
            "Visitors who follow these get an error. Correct or delete each link, or put its page "
            "back.",
        ),
        Problem(
            "dead external link",
            "broken_external",
            Priority.FAULT,
            "Dead link to another site",
            "Dead links to other sites",
            "The other site no longer has this page. Find its new address, or delete the link.",
        ),
        Problem(
            "missing resource",
            "missing_resources",
            Priority.FAULT,
            "Missing file",
            "Missing images, scripts and styles",
            "The page shows a gap, or does not work as it should. Upload the file again, or take "
            "it out of the page.",
        ),
        Problem(
            "missing fragment",
            "missing_fragments",
            Priority.FLAW,
            "Link to a missing section",
            "Links to a section that does not exist",
            "Visitors land at the top of the page instead. Correct the part after the #, or give "
            "the section that name.",
        ),
        Problem(
            "broken canonical",
            "broken_canonicals",
            Priority.FLAW,
            "Broken canonical address",
            "Broken canonical addresses",
            "These pages tell search engines to list another address in their place, and it does "
            "not work. Correct the canonical address in each page's settings.",
        ),
        Problem(
            "empty without JavaScript",
            "needs_javascript",
            Priority.FLAW,
            "Empty without JavaScript",
            "Pages that look empty to search engines",
            "A script fills these in, so search cannot read them. Put the text in the page itself, "
            "or ask whoever runs the search to set render = true.",
        ),
        Problem(
            "missing title",
            "missing_titles",
            Priority.FLAW,
            "No title",
            "Pages without a title",
            "Search results and bookmarks show a page's title. Give each its own.",
        ),
        Problem(
            "only in the sitemap",
            "sitemap_orphans",
            Priority.FLAW,
            "Orphan",
            "Pages that no link leads to",
            "No path of links leads here from a home page. Link to them, or retire them.",
        ),
        Problem(
            "duplicate title",
            "duplicate_titles",
            Priority.FLAW,
            "Shared title",
            "Shared titles",
            "These look alike in search results. Give each its own title.",
        ),
        Problem(
            "redirect chain",
            "redirect_chains",
            Priority.FLAW,
            "Redirect chain",
            "Redirect chains",
            "Each step slows the page. Link or redirect straight to the last address.",
        ),
        Problem(
            "dead end",
            "dead_ends",
            Priority.NOTE,
            "Dead end",
            "Dead ends",
            "These pages link to no other page of ours. Add a menu, or a link back.",
        ),
        Problem(
            "duplicate page",
            "duplicate_pages",
            Priority.NOTE,
            "Copy",
            "Copies",
            "The same page is at several addresses. A copy that names the original as canonical, "
            "as a print view should, is fine. Redirect the others to it.",
        ),
        Problem(
            "redirected link",
            "redirected_links",
            Priority.NOTE,
            "Link through a redirect",
            "Links through a redirect",
            "These work. If the page has moved for good, link to its new address.",
        ),
        Problem(
            "link to noindex",
            "noindex_links",
            Priority.NOTE,
            "Hidden from search",
            "Linked pages that hide from search",
            "These work, but ask search engines not to list them. If people should find one, "
            "remove its noindex setting.",
        ),
        Problem(
            "link to blocked",
            "blocked_links",
            Priority.NOTE,
            "Blocked by robots.txt",
            "Linked pages that robots.txt blocks",
            "Search engines may not read these. If people should find one, change robots.txt.",
        ),
        Problem(
            "unverified",
            "unverified",
            Priority.NOTE,
            "To try by hand",
            "Links to try by hand",
            "An automatic check could not tell whether these work. Open each in a browser, and "
            "correct it only if you get an error.",
        ),
    )
}


class Finding(NamedTuple):
    problem: str
    url: str
    detail: str = ""
    pages: Sequence[str] = ()  # that hold the link
    texts: Sequence[str] = ()
    template: bool = False
    exposure: float = 0.0
    wasted: float | None = None


def findings(domain: DomainAudit) -> dict[Problem, list[Finding]]:
    """Of each problem that the domain has, in order of priority."""
    return {
        problem: [each for entry in entries for each in _findings_of(problem.name, entry)]
        for problem in PROBLEMS.values()
        if (entries := getattr(domain, problem.key))
    }


def _findings_of(problem: str, entry: object) -> Iterator[Finding]:
    match entry:
        case LinkFinding():
            notes = [entry.reason, *["it may be temporary"] * (not entry.lasting)]
            if isinstance(entry, BrokenLink) and entry.in_sitemap:
                notes.append("the sitemap lists it")
            held = entry.pages, entry.texts, entry.template, entry.exposure
            wasted = entry.wasted if isinstance(entry, BrokenLink) else None
            yield Finding(problem, entry.url, "; ".join(notes), *held, wasted)
        case Chain(urls=[first, *steps]):
            detail = f"to {' to '.join(steps)} ({entry.ends})"
            yield Finding(problem, first, detail, entry.pages, entry.texts)
        case DuplicateTitle():
            yield from (Finding(problem, url, entry.title) for url in entry.pages)
        case list():
            yield from (Finding(problem, url, f"same as {entry[0]}") for url in entry[1:])
        case str():
            yield Finding(problem, entry)


def gaps(domains: Sequence[DomainAudit]) -> Iterator[str]:
    """What was not checked, as sentences."""
    for problem in PROBLEMS.values():
        causes: dict[str, list[str]] = {}
        for domain in domains:
            if problem.key in domain.not_checked and problem.key != "unverified":
                causes.setdefault(domain.not_checked[problem.key], []).append(domain.name)
            if problem.key in domain.partly_checked:
                yield f"{problem.heading} in {domain.name}: {domain.partly_checked[problem.key]}"
        for cause, names in causes.items():
            where = f" in {', '.join(names)}" if len(names) < len(domains) else ""
            yield f"{problem.heading}: not checked{where}, as {cause}"


def audit_csv(domains: Iterable[DomainAudit]) -> bytes:
    """A row for each thing to fix."""
    every = ((d.name, each) for d in domains for found in findings(d).values() for each in found)
    return as_csv(CSV_COLUMNS, (row for name, each in every for row in _rows(name, each)))


def _rows(domain: str, finding: Finding) -> Iterator[Cells]:
    held, detail = list(zip(finding.pages, finding.texts, strict=True)), finding.detail
    if finding.template:
        held, detail = held[:1], f"{detail}; in the template of {len(held):,} pages"
    wasted = None if finding.wasted is None else f"{finding.wasted:.12f}"
    for page, text in held or [("", "")]:
        yield domain, finding.problem, finding.url, page, detail, wasted, text


def without_dismissed(domain: DomainAudit, dismissals: Collection[Dismissal]) -> DomainAudit:
    own = {(d.problem, d.url) for d in dismissals if d.domain in ("", domain.name)}
    lists: dict[str, Any] = {}
    for problem in (PROBLEMS[name] for name in {name for name, _ in own} & PROBLEMS.keys()):
        urls = {url for name, url in own if name == problem.name}
        if entries := getattr(domain, problem.key):
            lists[problem.key] = list(filter(None, (_without(each, urls) for each in entries)))
    if not lists:
        return domain
    rest = replace(domain, **lists)
    rest.dismissed = len(_keys(domain)) - len(_keys(rest))
    return rest


def _without(entry: object, urls: set[str]) -> object:
    match entry:
        case DuplicateTitle():
            pages = [url for url in entry.pages if url not in urls]
            return replace(entry, pages=pages) if len(pages) > 1 else None
        case [first, *copies]:
            kept = [url for url in copies if url not in urls]
            return [first, *kept] if kept else None
    return None if next(_findings_of("", entry)).url in urls else entry


class Progress(NamedTuple):
    new: list[Finding]
    fixed: list[Finding]


def progress(before: DomainAudit, after: DomainAudit) -> Progress:
    """Of the problems that both audits checked."""
    unchecked = {*before.not_checked, *after.not_checked, "unverified"}

    def only_in(one: DomainAudit, other: DomainAudit) -> list[Finding]:
        known = _keys(other)
        groups = (found for problem, found in findings(one).items() if problem.key not in unchecked)
        return [each for found in groups for each in found if each[:2] not in known]

    return Progress(only_in(after, before), only_in(before, after))


def _keys(domain: DomainAudit) -> set[tuple[str, str]]:
    return {each[:2] for found in findings(domain).values() for each in found}
