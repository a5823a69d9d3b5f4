"""Crawls, rankings and reports, as text and as JSON."""

from collections.abc import Sequence

from quadrank.cli.output import print_json, print_line, print_table
from webcore.catalog import Corpus, Manifest, Ranking
from webcore.messages.graph import Node
from webcore.plaintext import counted

_MAX_DOMAINS = 300  # rows of the table; an import can have many thousands


def print_report(manifest: Manifest, top: Sequence[Node], as_json: bool, **more: object) -> None:
    domains = manifest.corpus.domains
    if as_json:
        best = [
            {"url": n.url, "kind": n.kind, "score": n.score}
            | {"title": n.title, "domain": domains[n.domain].name}
            for n in top
        ]
        print_json(snapshot_facts(manifest) | {"domains": domains, "top": best} | more)
        return
    print_domains(manifest.corpus)
    print_line()
    print_ranking(manifest)
    if top:
        print_line()
        print_table(
            ("#", "Score", "URL"),
            (
                (place, f"{node.score:.9f}", node.url + ("  (document)" if node.document else ""))
                for place, node in enumerate(top, 1)
            ),
        )


def snapshot_facts(manifest: Manifest) -> dict[str, object]:
    return {
        "snapshot": manifest.number,
        "label": manifest.label,
        "created": manifest.created,
        "source": manifest.corpus.source,
        "pages": manifest.pages,
        "documents": manifest.documents,
        "links": manifest.links,
        "cross_links": manifest.cross_links,
        "ranking": manifest.ranking,
    }


def crawl_facts(corpus: Corpus) -> dict[str, object]:
    return {
        "pages": sum(domain.pages for domain in corpus.domains),
        "documents": sum(domain.documents for domain in corpus.domains),
        "domains": corpus.domains,
    }


def print_domains(corpus: Corpus) -> None:
    domains = shown = corpus.domains
    if len(domains) > _MAX_DOMAINS:
        shown = tuple(sorted(domains, key=lambda domain: -domain.pages)[:_MAX_DOMAINS])
    rows: list[Sequence[object]] = [
        (d.name, d.pages, d.documents, d.moved_to or d.root) for d in shown
    ]
    of = f"{len(domains):,} domains; --json lists all" if shown is not domains else ""
    rows.append(("Total", sum(d.pages for d in domains), sum(d.documents for d in domains), of))
    print_table(("Domain", "Pages", "Documents", "Root"), rows)
    remarks = []
    for domain in domains:
        if domain.state == "stale":
            remarks.append(f"{domain.name} is stale: it keeps pages of its last good crawl")
        if domain.moved_to:
            remarks.append(f"{domain.name} has moved from {domain.root} to {domain.moved_to}")
        failed = " failed" if domain.state == "failed" else ""
        remarks += [f"{domain.name}{failed}: {note}" for note in domain.notes]
    for line in ["", *remarks] if remarks else ():
        print_line(line)


def print_ranking(manifest: Manifest) -> None:
    label = f" ({manifest.label})" if manifest.label else ""
    nodes = f"{counted(manifest.pages, 'page')}, {counted(manifest.documents, 'document')}"
    links = f"{counted(manifest.links, 'link')}, {manifest.cross_links:,} of them across domains"
    print_line(f"Snapshot {manifest.number}{label}: {nodes}, {links}")
    print_line(_ending(manifest.ranking))


def _ending(ranking: Ranking) -> str:
    verdict = "converged in" if ranking.converged else "has NOT converged after"
    toggles = f"; {counted(ranking.toggling, 'toggling score')} resolved" * bool(ranking.toggling)
    rounds = counted(ranking.rounds, "round")
    return f"PageRank {verdict} {rounds}, with a residual of {ranking.residual:.1e}{toggles}"
