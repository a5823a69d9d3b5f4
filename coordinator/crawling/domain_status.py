"""The status of each domain: whether its new crawl may replace the last, and its summary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import astuple, replace

from webcore.catalog import Catalog, DomainState, DomainSummary
from webcore.config.sites import root_key
from webcore.logs import timestamp
from webcore.messages.crawl import (
    ELSEWHERE_TOO,
    KEPT_DOCUMENTS,
    NOT_CONTENT,
    SOFT_404S,
    Count,
    CrawlSummary,
    Findable,
)
from webcore.plaintext import counted
from webcore.records import Outcome
from webcore.settings import CrawlSettings, Domain

_MAX_NOTES = 10  # of one kind; `export urls` has every URL
_MANY_FAILURES = 10  # from here on, a crawl in which half of the pages failed is incomplete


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
    is_blocked: bool = False  # robots.txt forbids its root
    findable: int = 0  # the searchable pages of this crawl that have not lost their own text
    documents: int = 0  # likewise
    merged: int = 0  # pages for which another domain has come to stand, so that they are not lost
    without_edits: bool = False  # its replay leaves out the refreshed pages

    @property
    def replays(self) -> bool:
        return self.state in ("kept", "stale")

    def fail(self, reason: str, force: bool) -> None:
        self.state = "stale" if self.has_previous and not force else "failed"
        self.reason = reason

    def is_cut_by_edits(self, found: DomainSummary) -> bool:
        """Whether its replay has lost half of the pages, as it may behind a refreshed home page."""
        if not (self.replays and self.last) or self.without_edits:
            return False
        return not found.pages or _is_halved(found.pages, self.last.pages - self.merged)

    def loss(self, found: DomainSummary) -> str:
        """The reason to reject a crawl: it has no page, or has lost half of them."""
        if not found.pages:
            return "no page was found in its scope"
        if not self.last or not self.same_coverage:
            return ""
        pages = counted(found.pages, "page")
        if _is_halved(found.pages, self.last.pages - self.merged):
            return f"it has {pages} where it had {self.last.pages} (--force accepts that)"
        if self.findable < found.pages:
            pages = f"{pages}, only {self.findable} of them searchable with a text of their own,"
        if _is_halved(self.findable, found.accepted_size):
            return f"it has {pages} where it had {found.accepted_size} (--force accepts that)"
        if _is_halved(self.findable + self.documents, found.accepted_total):
            both = f"{pages} and {counted(self.documents, 'searchable document')}"
            return (
                f"it has {both} where it had {found.accepted_total} in all (--force accepts that)"
            )
        return ""


def _is_halved(now: int, before: int) -> bool:
    return 2 * now <= before and before - now > 1


def initial_status(
    domain: Domain, crawl: CrawlSettings, catalog: Catalog, held: bool
) -> DomainStatus:
    summaries = catalog.crawl.domains if catalog.crawl else ()
    identity = (domain.name, domain.root)
    last = next((d for d in summaries if (d.name, d.root) == identity and d.pages), None)
    before = catalog.settings
    same = crawl.depth >= before.crawl.depth and any(_covers(domain, old) for old in before.domains)
    had_pages = any(
        d.pages and (d.name == domain.name or root_key(d.root) == root_key(domain.root))
        for d in summaries
    )
    return DomainStatus(domain, last, held and last is not None, same, had_pages, crawl.depth)


def _covers(new: Domain, old: Domain) -> bool:
    """Whether the new settings find at least what the old ones did."""
    if (new.root, new.scope, new.ignore_selectors) != (old.root, old.scope, old.ignore_selectors):
        return False
    if new.max_pages and not (old.max_pages and new.max_pages >= old.max_pages):
        return False
    return (
        set(new.exclude) <= set(old.exclude)
        and new.sitemaps >= old.sitemaps
        and new.follow_pagination >= old.follow_pagination
        # Under a cap, documents take the place of pages.
        and (new.documents == old.documents if new.max_pages else new.documents >= old.documents)
        and new.deduplicate <= old.deduplicate
        and new.detect_soft_404 <= old.detect_soft_404
    )


def summarise(
    status: DomainStatus, shards: Sequence[CrawlSummary], moved_to: str, force: bool
) -> DomainSummary:
    outcomes = _totals(shard.outcomes for shard in shards)
    pages, kept = outcomes[Outcome.PAGE], sum(shard.kept for shard in shards)
    classified = _totals(shard.classified for shard in shards)
    notes = [status.reason] if status.reason else []
    if status.is_blocked and status.state == "stale":
        notes = [f"{status.reason} (--force takes its pages out of the index)"]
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
        twins_elsewhere=classified[ELSEWHERE_TOO],
    )
    summary = _with_size(summary, status, shards, force)
    if (last := status.last) and status.state == "kept":
        state: DomainState = "stale" if last.state == "stale" else "kept"
        return replace(
            summary, state=state, crawled=last.crawled, notes=last.notes, unfetched=last.unfetched
        )
    if last and status.replays:
        summary = replace(summary, crawled=last.crawled)
    elif kept_in_all := kept + classified[KEPT_DOCUMENTS]:
        kinds = ((kept, "page"), (classified[KEPT_DOCUMENTS], "document"))
        failed = " and ".join(counted(count, kind) for count, kind in kinds if count)
        notes.append(f"the last good version stands in for {failed} that failed")
        if 2 * kept >= pages or 2 * kept_in_all >= pages + status.documents:
            summary = replace(summary, state="stale")
    fetched = pages + summary.documents * status.domain.documents
    if status.state == "fresh" and (gap := _gap(shards, outcomes[Outcome.FAILED], fetched)):
        summary = replace(summary, state="stale", unfetched=gap[0])
        notes.append(gap[1])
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


def _with_size(
    summary: DomainSummary, status: DomainStatus, shards: Sequence[CrawlSummary], force: bool
) -> DomainSummary:
    """Carry the accepted size along, so that losses add up. Sets the counts of `status`."""
    counts = zip(*(astuple(shard.findable) for shard in shards), strict=True)
    total, last = Findable(*map(sum, counts)), status.last
    status.documents, status.merged = total.documents, total.merged
    if last and status.replays:
        size, in_all = last.accepted_size, last.accepted_total
        return replace(summary, accepted_size=size, accepted_total=in_all, emptied=last.emptied)
    if not last or force or not status.same_coverage:
        status.findable = total.searchable
        in_all = total.searchable + total.documents
        return replace(summary, accepted_size=total.searchable, accepted_total=in_all)
    emptied = total.emptied + min(last.emptied, total.textless)
    status.findable = max(total.searchable - emptied, 0)
    size = (last.accepted_size or total.searchable_before) - total.merged
    in_all = last.accepted_total - total.merged - total.merged_documents
    return replace(
        summary,
        accepted_size=max(size, status.findable),
        accepted_total=max(in_all, status.findable + total.documents),
        emptied=emptied,
    )


def _gap(shards: Sequence[CrawlSummary], failed: int, fetched: int) -> tuple[int, str] | None:
    """If the crawl is incomplete: how many URLs it lacks, and why."""
    if unfetched := sum(shard.unfetched for shard in shards):
        causes = list(dict.fromkeys(each for shard in shards for each in shard.outages))
        left = f"{counted(unfetched, 'URL')} could not be fetched"
        why = "; ".join(causes[:_MAX_NOTES])
        return unfetched, f"{left}, as the host was not back within outage_wait ({why}); run again"
    if failed >= max(fetched, _MANY_FAILURES):
        return failed, f"{counted(failed, 'URL')} failed; `quadrank export urls` says why"
    return None


def _totals(counts: Iterable[list[Count]]) -> Counter[str]:
    return sum((Counter({each.name: each.count for each in shard}) for shard in counts), Counter())
