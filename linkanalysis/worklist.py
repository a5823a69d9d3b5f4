"""An audit as the rows of a spreadsheet: one for each thing to fix."""

from collections.abc import Iterable, Iterator

from linkanalysis.audit import DomainAudit
from linkanalysis.spreadsheets import Cells, as_csv

COLUMNS = ("domain", "problem", "url", "found_on", "detail", "wasted")


def worklist(domains: Iterable[DomainAudit]) -> bytes:
    return as_csv(COLUMNS, ((domain.name, *row) for domain in domains for row in _rows(domain)))


def _rows(domain: DomainAudit) -> Iterator[Cells]:
    for link in domain.broken_links:
        if link.template:
            detail = f"{link.reason}; in the template of {len(link.pages):,} pages"
            yield "broken link", link.url, link.pages[0], detail, link.wasted
        else:
            yield from (("broken link", link.url, p, link.reason, link.wasted) for p in link.pages)
    for chain in domain.redirect_chains:
        detail = f"to {' to '.join(chain.urls[1:])} ({chain.ends})"
        yield "redirect chain", chain.urls[0], "", detail, None
    yield from (("dead end", url, "", "", None) for url in domain.dead_ends)
    yield from (("missing title", url, "", "", None) for url in domain.missing_titles)
    for shared in domain.duplicate_titles:
        yield from (("duplicate title", url, "", shared.title, None) for url in shared.pages)
    for first, *copies in domain.duplicate_pages:
        yield from (("duplicate page", url, "", f"same as {first}", None) for url in copies)
    yield from (("only in the sitemap", url, "", "", None) for url in domain.sitemap_orphans)
