"""When each domain is due for a crawl, from its `every` and the catalog. No I/O.

Times are seconds since the epoch.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from webcore.catalog import Attempt, Catalog
from webcore.settings import Domain, Settings

FIRST_RETRY_SECONDS = 300.0  # it doubles with each failure, up to the domain's interval
_LONGEST_RETRY_SECONDS = 86_400.0  # for a domain that has no interval
# A domain that is this close to its time goes along, so cron's jitter makes it skip no turn.
_EARLY_SHARE, _MOST_EARLY_SECONDS = 0.05, 3600.0


@dataclass(frozen=True)
class Schedule:
    """A domain with no `every` takes `default`. With neither, it is due once after `since`."""

    since: float
    default: float | None = None

    def due(self, settings: Settings, catalog: Catalog, now: float) -> set[str]:
        times = self.times(settings, catalog, now)
        return {d.name for d in settings.domains if times[d.name] - self._leeway(d, catalog) <= now}

    def times(self, settings: Settings, catalog: Catalog, now: float) -> dict[str, float]:
        """By domain. One that is new, or whose settings have changed, is due now."""
        attempts, crawled = _attempts(catalog), set(without_intervals(catalog.settings.domains))
        same_depth = settings.crawl.depth == catalog.settings.crawl.depth
        times = {}
        for domain in settings.domains:
            last, every = attempts.get(domain.name), domain.every or self.default
            if last and last.time > now + _MOST_EARLY_SECONDS:  # the clock has been set back
                last = None
            if last is None or (not every and last.time < self.since):
                time = now
            elif last.failures and (same_depth or not catalog.crawl):
                retry = FIRST_RETRY_SECONDS * 2 ** min(last.failures - 1, 20)
                time = last.time + min(retry, every or _LONGEST_RETRY_SECONDS)
            elif not same_depth or replace(domain, every=None) not in crawled:
                time = now
            else:
                time = last.time + (every or math.inf)
            times[domain.name] = time
        return times

    def _leeway(self, domain: Domain, catalog: Catalog) -> float:
        if (last := catalog.attempts.get(domain.name)) and last.failures:
            return 0.0
        return min((domain.every or self.default or 0.0) * _EARLY_SHARE, _MOST_EARLY_SECONDS)


def without_intervals(domains: tuple[Domain, ...]) -> tuple[Domain, ...]:
    """What a crawl's result depends on."""
    return tuple(replace(domain, every=None) for domain in domains)


def attempts_after(
    catalog: Catalog, names: Collection[str], failed: Mapping[str, bool], began: float, now: float
) -> dict[str, Attempt]:
    """The attempts of the domains in `names`, after a crawl that tried those in `failed`."""
    attempts = {name: each for name, each in _attempts(catalog).items() if name in names}
    for name, has_failed in failed.items():
        failures = attempts[name].failures if name in attempts else 0
        attempts[name] = Attempt(now, failures + 1) if has_failed else Attempt(began)
    return attempts


def _attempts(catalog: Catalog) -> dict[str, Attempt]:
    """Format 1 records only when each domain's crawl ended."""
    ended = {
        d.name: Attempt(
            datetime.fromisoformat(d.crawled).timestamp(), int(d.state in ("stale", "failed"))
        )
        for d in (catalog.crawl.domains if catalog.crawl else ())
        if d.crawled
    }
    return ended | catalog.attempts
