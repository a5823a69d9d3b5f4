"""Which hosts become domains, and what the catalog says of them. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence

from webcore.catalog import DomainSummary, ShardSummary
from webcore.messages.importing import MAX_DOMAINS, OTHER_HOSTS, Host, OutcomeCount
from webcore.records import Outcome


def choose_domains(hosts: Iterable[Host]) -> dict[str, str]:
    """Roots by name, the largest host first. Past the limit, the last domain pools the rest."""
    pages: Counter[str] = Counter()
    roots = {}
    for host in hosts:
        pages[host.name] += host.pages
        roots[host.name] = host.root
    names = sorted(pages, key=lambda name: (-pages[name], name))
    if len(names) > MAX_DOMAINS:
        names[MAX_DOMAINS - 1 :] = [OTHER_HOSTS]
    return {name: roots.get(name, "") for name in names}


def summarise_domains(
    roots: dict[str, str], shards: Sequence[Sequence[OutcomeCount]], now: str
) -> tuple[DomainSummary, ...]:
    outcomes: list[Counter[str]] = [Counter() for _ in roots]
    for each in (count for shard in shards for count in shard):
        outcomes[each.domain][each.outcome] += each.count
    return tuple(
        DomainSummary(
            name,
            root,
            pages=counts[Outcome.PAGE],
            documents=counts[Outcome.DOCUMENT],
            crawled=now,
            outcomes=dict(sorted(counts.items())),
        )
        for (name, root), counts in zip(roots.items(), outcomes, strict=True)
    )


def summarise_shard(name: str, counts: Sequence[OutcomeCount]) -> ShardSummary:
    return ShardSummary(name, tuple(sorted({each.domain for each in counts})))
