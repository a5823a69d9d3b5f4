"""Indexes built straight from texts, and the searcher's own code over them with no network."""

import asyncio
from types import SimpleNamespace

import numpy as np
from xxhash import xxh3_64_intdigest

from rankworker.index import IndexBuild, IndexPage, PageDigests, ShardIndex
from rankworker.index.reader import segment_files
from rankworker.index.search import execute, query_phase
from rankworker.index.vectors import write_vectors
from searchapi.pins import Curation
from searchapi.scatter_gather import ScatterGather
from searchapi.schema import SearchRequest
from searchapi.search import search
from searchapi.semantic import QueryModel
from searchapi.snapshot import Replica, ServedSnapshot
from searchapi.suggesting import suggestions
from webcore.catalog import Corpus, DomainSummary, Manifest, ShardSummary
from webcore.embedding import ModelFiles
from webcore.messages.search import (
    OpenIndex,
    OpenVectors,
    QueryPhase,
    ShardRequest,
    decode_calls,
    decode_outcomes,
    encode,
)
from webcore.query.parser import parse
from webcore.records import Text
from webcore.settings import SearchSettings
from webcore.tally import pool
from webcore.terms.tokeniser import stop_list


def page(name, *blocks, title="", headings=(), anchors=(), domain=0, **fields):
    text = Text(title, list(blocks), list(headings), **fields)
    return IndexPage(f"http://example.edu/{name}", domain, lambda: text, lambda: list(anchors))


def name_of(result):
    return result.url.split("/", 3)[3]


def digests_of(pages):
    inputs = [((p.url, p.domain, p.text()) for p in pages), (p.anchors() for p in pages)]
    hashes = ([xxh3_64_intdigest(ascii(each).encode()) for each in some] for some in inputs)
    return PageDigests(*(np.array(each, np.uint64) for each in hashes))


def write_indexes(shards, stop_words=None, previous=lambda folder: None, **budget):
    """`shards` has for each folder its pages, best first, and their scores."""
    builds = [
        IndexBuild(pages, digests_of(pages), previous(folder), **budget)
        for folder, (pages, _) in shards.items()
    ]
    blocks = pool([each.count_blocks() for each in builds])
    written = [b.write(f, stop_words, n) for b, f, n in zip(builds, shards, blocks, strict=True)]
    for each, totals in zip(written, pool([each.tally() for each in written]), strict=True):
        each.finish(np.array(shards[each.folder][1], np.float64), totals)


class Shard:
    """The pages have equal scores unless `scores` gives them, best first."""

    def __init__(self, folder, pages, stop_words=None, scores=None):
        write_indexes({folder: (pages, scores or [1 / len(pages) for _ in pages])}, stop_words)
        self.index = ShardIndex(folder)
        self.stop = stop_list(stop_words)

    def find(self, text, order="pagerank", synonyms=()):
        parsed = parse(text, self.stop, synonyms)
        if parsed.is_empty:
            return None
        task = QueryPhase(parsed.query, order, 0, 100, explain=True, fetch_up_to=100)
        return query_phase(self.index, task, ())

    def names(self, text, order="pagerank", synonyms=()):
        found = self.find(text, order, synonyms)
        return list(map(name_of, found.hits)) if found else []


class DirectStream:
    """Stands for the stream to a worker, and sends the same bytes."""

    up = True

    def __init__(self, indexes):
        self.indexes = indexes

    def execute(self, request):
        (call,) = decode_calls(encode([request]))
        results = [execute(self.indexes[shard], shard, call) for shard in call.shards]
        return decode_outcomes(encode([results]))[0]

    def ask(self, request, meter):
        reply = asyncio.get_running_loop().create_future()
        reply.set_result(self.execute(request))
        return reply


class Engine:
    def __init__(self, manifest, indexes, **settings):
        self.settings = {"match": "forgiving", "deadline": 60} | settings
        self.served, stream = ServedSnapshot(manifest), DirectStream(indexes)
        for shard in self.served.shards:
            shard.replicas = [replica := Replica(stream, is_open=True)]
            (summary,) = stream.execute(ShardRequest(1, [shard.name], (), OpenIndex()))
            self.served.set_summary(shard, summary)
            (replica.vectors,) = stream.execute(ShardRequest(1, [shard.name], (), OpenVectors()))
        self.model = QueryModel()

    @classmethod
    def of(cls, folder, pages, shards=1, stop_words=None, **settings):
        """`pages` come best first, and are dealt out to the shards in turn."""
        scores = np.linspace(1.1, 1, len(pages)) / len(pages)
        dealt = {
            folder / f"{shards}-{n}": (pages[n::shards], scores[n::shards]) for n in range(shards)
        }
        write_indexes(dealt, stop_words)
        for path in dealt if (model := settings.get("semantic")) else ():
            list(write_vectors(segment_files(path), [], ModelFiles(model), 1))
        return cls.over(dealt, max(each.domain for each in pages) + 1, stop_words, **settings)

    @classmethod
    def over(cls, folders, domains=1, stop_words=None, **settings):
        indexes = {path.name: ShardIndex(path) for path in folders}
        numbers = tuple(range(domains))
        domains = tuple(DomainSummary(f"d{n}", "") for n in numbers)
        corpus = Corpus(1, domains, tuple(ShardSummary(name, numbers) for name in indexes))
        manifest = Manifest(1, "", corpus, 0, 0, SimpleNamespace(), stop_words)
        return cls(manifest, indexes, **settings)

    def scatter(self):
        return ScatterGather(self.served, SearchSettings(**self.settings))

    def search(self, text, order="pagerank", limit=100, **options):
        request = SearchRequest(text, order, limit, **options)
        return asyncio.run(search(self.scatter(), request, self.model, Curation()))

    def names(self, text, order="pagerank", **options):
        return list(map(name_of, self.search(text, order, **options).results))

    def suggest(self, text):
        return asyncio.run(suggestions(self.scatter(), text, 8, ()))
