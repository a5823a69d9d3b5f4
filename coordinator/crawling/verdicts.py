"""Whether a domain's crawl is fit to replace its last one, and what to say of it. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from webcore.catalog import Catalog, DomainState, DomainSummary
from webcore.config.sites import root_key
from webcore.messages.crawl import Count, CrawlSummary
from webcore.plaintext import counted
from webcore.records import Outcome
from webcore.settings import CrawlSettings, Domain

_MAX_NOTES = 10  # of one kind; `export urls` has every URL


@dataclass
class Standing:
    """One domain, as a crawl goes on."""

    domain: Domain
    last: DomainSummary | None  # of the previous crawl, if that found pages under the same root
    has_past: bool  # that crawl is on the workers that now have the domain
    same_reach: bool  # no setting has changed that would explain a loss of pages
    had_pages: bool  # the previous crawl has some under this name or this root
    state: DomainState = "fresh"
    reason: str = ""
    landing: str = ""

    @property
    def replays(self) -> bool:
        return self.state in ("kept", "stale")

    def fail(self, reason: str, force: bool) -> None:
        self.state = "stale" if self.has_past and not force else "failed"
        self.reason = reason

    def loss(self, pages: int) -> str:
        """Says so if the domain has no page, or has lost half of them and more than one."""
        if not pages:
            return "no page was found in its scope"
        before = self.last.pages if self.last and self.same_reach else 0
        if 2 * pages <= before and before - pages > 1:
            return f"it has {counted(pages, 'page')} where it had {before} (--force accepts that)"
        return ""


def standing_of(domain: Domain, crawl: CrawlSettings, catalog: Catalog, held: bool) -> Standing:
    summaries = catalog.crawl.domains if catalog.crawl else ()
    identity = (domain.name, domain.root)
    last = next((d for d in summaries if (d.name, d.root) == identity and d.pages), None)
    reach = _reach(domain, crawl)
    same = any(_reach(old, catalog.settings.crawl) == reach for old in catalog.settings.domains)
    had_pages = any(
        d.pages and (d.name == domain.name or root_key(d.root) == root_key(domain.root))
        for d in summaries
    )
    return Standing(domain, last, held and last is not None, same, had_pages)


def _reach(domain: Domain, crawl: CrawlSettings) -> object:
    return domain.root, domain.scope, domain.exclude, domain.max_pages, domain.sitemaps, crawl.depth


def summarise(
    standing: Standing, shards: Sequence[CrawlSummary], moved_to: str, now: str
) -> DomainSummary:
    outcomes = _totals([each for shard in shards for each in shard.outcomes])
    pages, kept = outcomes[Outcome.PAGE], sum(shard.kept for shard in shards)
    notes = [standing.reason] if standing.reason else []
    summary = DomainSummary(
        name=standing.domain.name,
        root=standing.domain.root,
        pages=pages,
        documents=outcomes[Outcome.DOCUMENT],
        state=standing.state,
        crawled=now,
        moved_to=moved_to,
        landing=standing.landing,
        outcomes={str(name): count for name, count in sorted(outcomes.items())},
    )
    if (last := standing.last) and standing.state == "kept":
        state: DomainState = "stale" if last.state == "stale" else "kept"
        return replace(summary, state=state, crawled=last.crawled, notes=last.notes)
    if last and standing.replays:
        summary = replace(summary, crawled=last.crawled)
    elif kept:
        notes.append(f"the last good version stands in for {counted(kept, 'page')} that failed")
        summary = replace(summary, state="stale") if 2 * kept >= pages else summary
    if capped := outcomes[Outcome.CAPPED]:
        cap = standing.domain.max_pages
        notes.append(f"the cap of {cap} pages cut the crawl; {counted(capped, 'URL')} left out")
    traps = _totals([each for shard in shards for each in shard.traps]).most_common(_MAX_NOTES)
    notes += [
        f"a trap was cut short: {pattern}; {counted(count, 'URL')} left out"
        for pattern, count in traps
    ]
    notes += [problem for shard in shards for problem in shard.problems][:_MAX_NOTES]
    return replace(summary, notes=tuple(notes))


def _totals(counts: Sequence[Count]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for each in counts:
        totals[each.name] += each.count
    return totals
