"""Prometheus metrics. No label takes its value from a request, so the series are bounded."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from searchapi.query_logger import QueryLogger
from searchapi.searcher import Searcher
from searchapi.web.limiter import ConcurrencyLimiter
from webcore.catalog import Manifest
from webcore.errors import QuadrankError

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics(Collector):
    """Counts requests as they happen, and reads the cluster's state when it is scraped."""

    def __init__(
        self, searcher: Searcher, limiters: Sequence[ConcurrencyLimiter], logger: QueryLogger
    ) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._searcher = searcher
        self._limiters, self._logger = limiters, logger
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "quadrank_http_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "quadrank_http_request_duration_seconds",
            "Time to answer a request.",
            ["route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._series: dict[tuple[str, int], tuple[Counter, Histogram]] = {}  # `labels` is slow
        self.partial_answers = Counter(
            "quadrank_partial_answers", "Answers that lacked a domain.", ["work"], registry=registry
        )
        for limiter in limiters:
            self.partial_answers.labels(limiter.work)
        ProcessCollector(registry=registry)
        registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        if (series := self._series.get((route, status))) is None:
            series = self._requests.labels(route, status), self._seconds.labels(route)
            self._series[route, status] = series
        series[0].inc()
        series[1].observe(seconds)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        in_flight = {each.work: each.in_flight for each in self._limiters}
        yield _gauges("requests_in_flight", "Requests waiting for workers.", in_flight, "work")
        refused = CounterMetricFamily(
            "quadrank_overload_refusals", "Requests refused for overload.", labels=["work"]
        )
        for each in self._limiters:
            refused.add_metric([each.work], each.refused)
        yield refused
        logger = self._logger
        yield _gauge("query_log_failing", "1 if no worker takes the query log.", logger.is_failing)
        yield CounterMetricFamily("quadrank_query_log_dropped", "Lines lost.", logger.dropped)
        workers = self._searcher.workers_up()
        yield _gauge("workers", "Workers in the cluster.", len(workers))
        yield _gauge("workers_up", "Workers that answer.", sum(workers.values()))
        try:
            manifest, missing = self._searcher.manifest(), self._searcher.missing()
        except QuadrankError:
            manifest, missing = None, []
        number = manifest.number if manifest else 0
        yield _gauge("snapshot", "The published snapshot, or 0 if there is none.", number)
        if manifest:
            yield from _snapshot_metrics(manifest, set(missing))
            yield from _copy_metrics(*self._searcher.copies())


def _copy_metrics(wanted: int, copies: Mapping[str, int]) -> Iterator[Metric]:
    too_few = sum(count < wanted for count in copies.values())
    yield _gauge("replicas", "Copies that each shard should have.", wanted)
    yield _gauge("shards_under_replicated", "Shards that have fewer.", too_few)
    yield _gauges("shard_copies", "Copies that can be searched.", copies, "shard")


def _snapshot_metrics(manifest: Manifest, missing: set[str]) -> Iterator[Metric]:
    yield _gauge("snapshot_age_seconds", "Time since it was ranked.", _age(manifest.created))
    yield _gauge("links", "Links in the published snapshot.", manifest.links)
    yield _gauge("ranking_converged", "1 if its ranking converged.", manifest.ranking.converged)
    domains = manifest.corpus.domains
    up = {d.name: d.name not in missing for d in domains}
    stale = {d.name: d.state in ("stale", "failed") for d in domains}
    ages = {d.name: _age(d.crawled) for d in domains if d.crawled}
    yield _gauges("domain_pages", "Pages.", {d.name: d.pages for d in domains})
    yield _gauges("domain_documents", "Documents.", {d.name: d.documents for d in domains})
    yield _gauges("domain_up", "1 if its workers answer and its index is sound.", up)
    yield _gauges("domain_stale", "1 if its latest crawl failed.", stale)
    yield _gauges("domain_crawl_age_seconds", "Time since its pages were fetched.", ages)


def _age(moment: str) -> float:
    return time.time() - datetime.fromisoformat(moment).timestamp()


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"quadrank_{name}", meaning, value)


def _gauges(name: str, meaning: str, values: Mapping[str, float], label: str = "domain") -> Metric:
    family = GaugeMetricFamily(f"quadrank_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
