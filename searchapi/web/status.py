"""What the public may know about a snapshot and the server: no address, no failure note."""

from typing import Literal

from msgspec import Struct

from webcore.catalog import DomainState, Manifest, Ranking


class DomainStats(Struct, frozen=True):
    name: str
    root: str
    pages: int
    documents: int
    worker: str
    state: DomainState
    crawled: str


class Stats(Struct, frozen=True):
    snapshot: int
    label: str
    created: str
    pages: int
    documents: int
    links: int
    cross_links: int
    domains: list[DomainStats]
    ranking: Ranking


class Health(Struct, frozen=True):
    status: Literal["ok"]


class Readiness(Struct, frozen=True):
    status: Literal["ready"]
    snapshot: int
    partial: bool
    missing: list[str]


def stats_of(manifest: Manifest) -> Stats:
    aliases: dict[str, str] = {}

    def anonymous(addresses: str) -> str:
        each = filter(None, map(str.strip, addresses.split(",")))
        return ",".join(aliases.setdefault(one, f"worker-{len(aliases) + 1}") for one in each)

    return Stats(
        snapshot=manifest.number,
        label=manifest.label,
        created=manifest.created,
        pages=manifest.pages,
        documents=manifest.documents,
        links=manifest.links,
        cross_links=manifest.cross_links,
        domains=[
            DomainStats(
                d.name, d.root, d.pages, d.documents, anonymous(d.worker), d.state, d.crawled
            )
            for d in manifest.corpus.domains
        ],
        ranking=manifest.ranking,
    )
