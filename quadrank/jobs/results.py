"""What the jobs return. Field names are the JSON keys."""

from collections.abc import Sequence
from typing import Any, Self

from msgspec import Struct

from searchapi.schema import Ranked
from webcore.catalog import DomainSummary, Manifest, Ranking
from webcore.messages.graph import Node


class CrawlReport(Struct, frozen=True, omit_defaults=True):
    pages: int
    documents: int
    domains: tuple[DomainSummary, ...]
    failed: tuple[str, ...] = ()  # the domains that this crawl tried and could not fetch


class SnapshotSummary(Struct, frozen=True):
    snapshot: int
    label: str
    created: str
    source: str
    pages: int
    documents: int
    links: int
    cross_links: int
    ranking: Ranking

    @classmethod
    def of(cls, manifest: Manifest, **more: Any) -> Self:
        """`more` are the fields of a subclass."""
        origin = manifest.number, manifest.label, manifest.created, manifest.corpus.source
        sizes = manifest.pages, manifest.documents, manifest.links, manifest.cross_links
        return cls(*origin, *sizes, manifest.ranking, **more)


class Report(SnapshotSummary, frozen=True, omit_defaults=True):
    domains: tuple[DomainSummary, ...]
    top: list[Ranked]
    failed: tuple[str, ...] = ()  # as in CrawlReport

    @classmethod
    def with_top(cls, manifest: Manifest, nodes: Sequence[Node], **more: Any) -> Self:
        domains = manifest.corpus.domains
        top = [Ranked(n.url, n.kind, n.score, n.title, domains[n.domain].name) for n in nodes]
        return cls.of(manifest, domains=domains, top=top, **more)
