"""A snapshot as it is being served: its shards, where each is, and which could match."""

import time
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, NamedTuple

from msgspec.structs import replace

from searchapi.stream import SearchStream
from searchapi.vocabulary import ClusterVocabulary
from webcore.catalog import DomainNames, Manifest
from webcore.messages.search import IndexSummary, StoredPage, UpdatesSummary, VectorsSummary
from webcore.query.term_filter import filter_test
from webcore.query.tree import Query, Sites
from webcore.terms.tokeniser import stop_list


@dataclass(eq=False)
class Replica:
    """One worker's copy of a shard."""

    stream: SearchStream
    is_open: bool = False
    is_stale: bool = False  # it lacks edits, and could not be given them
    broken_since: float | None = None  # when its index last failed to open
    problem: str = ""  # and why
    version: int = 0  # its worker's, when its updates were last asked for
    vectors: VectorsSummary = field(default_factory=VectorsSummary)

    @property
    def is_available(self) -> bool:
        return self.stream.up and self.broken_since is None

    @property
    def is_whole(self) -> bool:
        return self.is_available and self.is_open and not self.is_stale


@dataclass(eq=False)
class ServedShard:
    name: str
    domains: tuple[int, ...]
    replicas: list[Replica] = field(default_factory=list)
    summary: IndexSummary | None = None  # None while no copy of its index is open

    @property
    def is_available(self) -> bool:
        return any(each.is_available for each in self.replicas)

    @property
    def vectors(self) -> VectorsSummary:
        found = (each.vectors for each in self.replicas if each.is_available)
        return max(found, key=lambda each: bool(each.model), default=VectorsSummary())

    def best_replica(self, turn: int, besides: Container[Replica] = ()) -> Replica | None:
        """Of the copies that give the best answer, the least busy. Equals take turns."""
        replicas = self.replicas
        if len(replicas) == 1:
            return replicas[0] if replicas[0].is_available and replicas[0] not in besides else None
        available = [each for each in replicas if each.is_available]
        if any(each.is_whole for each in available):
            available = [each for each in available if not each.is_stale]
        return min(
            (each for each in available if each not in besides),
            key=lambda each: (
                not each.is_open,
                not each.vectors.model,
                each.stream.is_slow,
                each.stream.backlog,
                (replicas.index(each) + turn) % len(replicas),
            ),
            default=None,
        )

    def set_broken(self, replica: Replica, problem: str) -> None:
        """The watcher tries to open it again."""
        replica.is_open, replica.broken_since, replica.problem = False, time.monotonic(), problem
        if not any(each.is_open for each in self.replicas):
            self.summary = None


class PinTarget(NamedTuple):
    """Where a pin's URL leads."""

    url: str
    page: StoredPage | None
    state: Literal["indexed", "noindex", "other", "gone"]


class ServedSnapshot:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.number = manifest.number
        self.stop = stop_list(manifest.stop_words)
        self.domains = tuple(domain.name for domain in manifest.corpus.domains)
        self.shards = [ServedShard(shard.name, shard.domains) for shard in manifest.corpus.shards]
        self.domain_names = DomainNames(self.domains)
        self.vocabulary = ClusterVocabulary(manifest.stop_words, {})
        self.revision = 0  # the updates and the operator's changes since the ranking
        self.turns = count()  # one for each request
        self.pin_targets: dict[tuple[str, tuple[str, ...]], PinTarget] = {}  # by URL and `hidden`
        self._changes = 0

    def set_summary(self, shard: ServedShard, summary: IndexSummary) -> None:
        """A copy that has caught up in one step may count fewer revisions than the others."""
        if shard.summary and len(shard.replicas) > 1:
            revision = max(summary.updates.revision, shard.summary.updates.revision)
            summary = replace(summary, updates=replace(summary.updates, revision=revision))
        shard.summary = summary
        self.forget_counts()

    def set_updates(self, shard: ServedShard, updates: UpdatesSummary) -> None:
        if shard.summary and shard.summary.updates != updates:
            self.set_summary(shard, replace(shard.summary, updates=updates))

    def set_changes(self, total: int) -> None:
        """`total` counts all changes that the operator has ever made, such as removals."""
        self._changes = max(total - self.manifest.changes, 0)
        self.forget_counts()

    def forget_counts(self) -> None:
        """Call it when pages have come or gone."""
        summaries = {each.name: each.summary for each in self.shards if each.summary}
        self.vocabulary = ClusterVocabulary(self.manifest.stop_words, summaries)
        self.pin_targets = {}
        self.revision = sum(each.updates.revision for each in summaries.values())
        self.revision += self._changes

    def numbers_of(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(map(self.domain_names.number, names)))

    def names_in(self, shards: Iterable[ServedShard]) -> list[str]:
        return [self.domains[n] for n in sorted({n for shard in shards for n in shard.domains})]

    def unavailable(self) -> set[ServedShard]:
        return {shard for shard in self.shards if not shard.is_available}

    def holding(self, domains: tuple[int, ...]) -> list[ServedShard]:
        """The shards of these domains; for none, all."""
        wanted = set(domains)
        return [each for each in self.shards if not wanted or not wanted.isdisjoint(each.domains)]

    def within(self, sites: Sites | None) -> list[ServedShard]:
        return self.holding(sites.domains) if sites and not sites.addresses else self.shards

    def candidates(self, query: Query) -> list[ServedShard]:
        """The shards that may have a match."""
        passes, shards = filter_test(query.required), self.within(query.within)
        return [
            each
            for each in shards
            if not (summary := each.summary)
            or passes(summary.term_filter)
            or (summary.updates.term_filter and passes(summary.updates.term_filter))
        ]
