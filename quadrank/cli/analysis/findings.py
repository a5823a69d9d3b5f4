"""Shows an audit."""

from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from linkanalysis.audit import Audit, BrokenLink, DomainAudit
from linkanalysis.figures.domains import domain_map
from quadrank.cli.analysis.outlet import Outlet, figure, print_rest, print_section
from quadrank.cli.output import print_line, print_table
from webcore.plaintext import counted

_MAX_DOMAINS = 50  # an import can have many thousands
_KINDS = ("Broken", "Chains", "Dead ends", "No title", "Same title", "Copies", "Orphans")


def show_audit(found: Audit, top: int, is_live: bool, outlet: Outlet) -> None:
    outlet.send(found, lambda: _print(found, top, is_live), lambda: [domain_map(found.flow)])


def _print(found: Audit, top: int, is_live: bool) -> None:
    by_name, most = {domain.name: domain for domain in found.domains}, max(top, _MAX_DOMAINS)
    balances, streams = found.flow.domains[:most], found.flow.between
    domains = [by_name[balance.domain] for balance in balances]
    print_table(
        ("Domain", "Pages", *_KINDS),
        ((d.name, d.pages, *map(len, astuple(d)[2:])) for d in domains),
    )
    print_rest(len(found.domains), most)
    for domain in domains:
        for title, entries in _findings(domain, top):
            if entries and top:
                print_line()
                print_line(f"{domain.name}: {title}")
                for lines in entries[:top]:
                    for line in lines:
                        print_line(f"  {line}")
                print_rest(len(entries), top, "  ")
    if streams:
        print_section(
            "Score, and what links carry of it in one step",
            ("Domain", "Score", "Kept", "Received", "Given"),
            ((b.domain, *(figure(share, ".3%") for share in astuple(b)[2:])) for b in balances),
        )
        rows = ((s.source, s.target, s.links, figure(s.score, ".4%")) for s in streams[:top])
        print_section("", ("From", "To", "Links", "Score"), rows)
        print_rest(len(streams), top)
        if found.flow.pairs > len(streams):
            print_line(f"These are the largest of {found.flow.pairs:,} flows")
    checked, unchecked = found.documents_checked, found.documents_unchecked
    if checked or (unchecked and is_live):
        print_line()
        advice = "" if checked else "; --check-documents tests them"
        print_line(f"{counted(checked, 'document')} checked, {unchecked:,} not{advice}")


def _findings(domain: DomainAudit, top: int) -> Iterator[tuple[str, Sequence[Sequence[str]]]]:
    """Each kind of finding, with the lines of each of its entries."""
    yield (
        "broken links, by the share of all score that they waste",
        [_broken(link, top) for link in domain.broken_links],
    )
    yield (
        "redirect chains",
        [
            [f"{' -> '.join(c.urls)}  ({c.ends}; linked from {counted(c.linking_pages, 'page')})"]
            for c in domain.redirect_chains
        ],
    )
    yield "dead ends", [[url] for url in domain.dead_ends]
    yield "pages without a title", [[url] for url in domain.missing_titles]
    yield (
        "titles that several pages have",
        [[f'"{each.title}"', *_listed("", each.pages, top)] for each in domain.duplicate_titles],
    )
    yield (
        "pages with the same content",
        [[first, *_listed("= ", rest, top)] for first, *rest in domain.duplicate_pages],
    )
    yield "sitemap pages that nothing links to", [[url] for url in domain.sitemap_orphans]


def _broken(link: BrokenLink, top: int) -> list[str]:
    head = f"{link.wasted:.4%}  {link.url}  ({link.reason}{'' if link.lasting else '; may pass'})"
    if link.template:
        return [head, f"    in the template of {len(link.pages):,} pages, such as {link.pages[0]}"]
    return [head, *_listed("on ", link.pages, top)]


def _listed(lead: str, urls: Sequence[str], top: int) -> list[str]:
    rest = [f"    and {len(urls) - top:,} more"] if len(urls) > top else []
    return [f"    {lead}{url}" for url in urls[:top]] + rest
