"""The status of each domain: whether its new crawl may replace the last, and its summary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from webcore.catalog import Catalog, DomainState, DomainSummary
from webcore.config.sites import root_key
from webcore.logs import timestamp
from webcore.messages.crawl import NOT_CONTENT, SOFT_404S, Count, CrawlSummary
from webcore.plaintext import counted
from webcore.records import Outcome
from webcore.settings import CrawlSettings, Domain

_MAX_NOTES = 10  # of one kind; `export urls` has every URL


@dataclass
class DomainStatus:
    """One domain's state during a crawl."""

    domain: Domain
    last: DomainSummary | None  # of the previous crawl, if that found pages under the same root
    has_previous: bool  # that crawl is on the workers that now have the domain
    same_coverage: bool  # no setting has changed that would explain a loss of pages
    had_pages: bool  # the previous crawl has some under this name or this root
    depth: int  # the limit
    state: DomainState = "fresh"
    reason: str = ""
    landing: str = ""

    @property
    def replays(self) -> bool:
        return self.state in ("kept", "stale")

    def fail(self, reason: str, force: bool) -> None:
        self.state = "stale" if self.has_previous and not force else "failed"
        self.reason = reason

    def loss(self, pages: int) -> str:
        """The reason to reject a crawl: it has no page, or lost half of them and more than one."""
        if not pages:
            return "no page was found in its scope"
        before = self.last.pages if self.last and self.same_coverage else 0
        if 2 * pages <= before and before - pages > 1:
            return f"it has {counted(pages, 'page')} where it had {before} (--force accepts that)"
        return ""


def initial_status(
    domain: Domain, crawl: CrawlSettings, catalog: Catalog, held: bool
) -> DomainStatus:
    summaries = catalog.crawl.domains if catalog.crawl else ()
    identity = (domain.name, domain.root)
    last = next((d for d in summaries if (d.name, d.root) == identity and d.pages), None)
    coverage = _coverage(domain, crawl)
    same = coverage in [_coverage(old, catalog.settings.crawl) for old in catalog.settings.domains]
    had_pages = any(
        d.pages and (d.name == domain.name or root_key(d.root) == root_key(domain.root))
        for d in summaries
    )
    return DomainStatus(domain, last, held and last is not None, same, had_pages, crawl.depth)


def _coverage(domain: Domain, crawl: CrawlSettings) -> object:
    rules = (domain.deduplicate, domain.detect_soft_404, domain.follow_pagination, domain.sitemaps)
    return domain.root, domain.scope, domain.exclude, domain.max_pages, rules, crawl.depth


def summarise(status: DomainStatus, shards: Sequence[CrawlSummary], moved_to: str) -> DomainSummary:
    outcomes = _totals(shard.outcomes for shard in shards)
    pages, kept = outcomes[Outcome.PAGE], sum(shard.kept for shard in shards)
    classified = _totals(shard.classified for shard in shards)
    notes = [status.reason] if status.reason else []
    summary = DomainSummary(
        name=status.domain.name,
        root=status.domain.root,
        pages=pages,
        documents=outcomes[Outcome.DOCUMENT],
        state=status.state,
        crawled=timestamp(),
        moved_to=moved_to,
        landing=status.landing,
        outcomes={str(name): count for name, count in sorted(outcomes.items())},
        soft_404s=classified[SOFT_404S],
        not_content=classified[NOT_CONTENT],
    )
    if (last := status.last) and status.state == "kept":
        state: DomainState = "stale" if last.state == "stale" else "kept"
        return replace(summary, state=state, crawled=last.crawled, notes=last.notes)
    if last and status.replays:
        summary = replace(summary, crawled=last.crawled)
    elif kept:
        notes.append(f"the last good version stands in for {counted(kept, 'page')} that failed")
        summary = replace(summary, state="stale") if 2 * kept >= pages else summary
    if capped := outcomes[Outcome.CAPPED]:
        cap = status.domain.max_pages
        notes.append(f"the cap of {cap} pages cut the crawl; {counted(capped, 'URL')} left out")
    if (deep := outcomes[Outcome.TOO_DEEP]) and not status.domain.distance:
        left_out = counted(deep, "URL")
        notes.append(f"the depth of {status.depth} left out {left_out}, and what lies behind them")
    traps = _totals(shard.traps for shard in shards).most_common(_MAX_NOTES)
    notes += [
        f"a trap was cut short: {pattern}; {counted(count, 'URL')} left out"
        for pattern, count in traps
    ]
    notes += [problem for shard in shards for problem in shard.problems][:_MAX_NOTES]
    return replace(summary, notes=tuple(notes))


def _totals(counts: Iterable[list[Count]]) -> Counter[str]:
    return sum((Counter({each.name: each.count for each in shard}) for shard in counts), Counter())
