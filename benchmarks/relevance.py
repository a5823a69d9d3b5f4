"""Mean reciprocal rank of both matches and orders, and of tantivy's BM25 over the same text.

    pip install ".[benchmarks]"
    python -m benchmarks.relevance QUERIES.tsv --data quadrank-data --tuned-on NAME NAME

The data folder is one that `quadrank run` made with local workers. It is only read: the indexes
without the anchors of index pages are built in a temporary folder.
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import tantivy

from benchmarks.search import ask, serving
from quadrank.cli.output import print_table
from rankworker.catalog_file import CatalogFile
from rankworker.crawling.journal import JournalReader
from rankworker.graph.indexing import CrawledPages, NodeAnchors
from rankworker.index import IndexBuild, IndexPage, PageDigests, ShardIndex
from rankworker.index.search import query_phase
from rankworker.layout import DataFolder
from searchapi.evaluation import CUTOFF, figures
from searchapi.judgements import Judgement, read_judgements
from webcore.catalog import Manifest
from webcore.errors import QuadrankError
from webcore.messages.search import QueryPhase
from webcore.query.parser import parse
from webcore.query.syntax import by_parts
from webcore.tables import NONE, GraphTable, UrlTable
from webcore.tally import pool
from webcore.terms.tokeniser import stop_list

INDEX_PAGES = r"genindex|modindex|bookindex|keyword_index|doclist|sitemap"
IDENTIFIER = re.compile(r"_|\w\.[^\W\d]")

Engine = Callable[[str], list[str]]


class StoredShard(NamedTuple):
    urls: UrlTable
    graph: GraphTable
    journal: JournalReader


def open_shards(data: DataFolder, manifest: Manifest) -> list[StoredShard]:
    shards = []
    for shard in manifest.corpus.shards:
        folder = data.snapshot(shard.name, manifest.number)
        urls = UrlTable.open(folder)
        journal = JournalReader(data.crawl(shard.name, manifest.corpus.number) / urls.journal[0])
        shards.append(StoredShard(urls, GraphTable.open(folder), journal))
    return shards


def pages_of(shards: list[StoredShard], muted: re.Pattern[str]) -> list[list[IndexPage]]:
    """Each shard's pages, with the anchors of all pages whose URL `muted` does not match."""
    anchors: dict[int, Counter[str]] = defaultdict(Counter)
    for urls, graph, _ in shards:
        for node, row in enumerate(graph.row.tolist(), int(graph.base[0])):
            if muted.search(urls.url[row]):
                continue
            links = slice(urls.link_starts[row], urls.link_starts[row + 1])
            targets = graph.url_node[urls.link_targets[links]].tolist()
            for target, text in set(zip(targets, urls.link_anchors[links].tolist(), strict=True)):
                if target not in (node, NONE) and urls.anchors[text]:
                    anchors[target][urls.anchors[text]] += 1

    def anchors_of(graph: GraphTable) -> NodeAnchors:
        base, none = int(graph.base[0]), NodeAnchors.none(len(graph.row))
        return none._replace(of=lambda position: sorted(anchors[base + position].items()))

    return [
        list(CrawledPages(urls, journal, graph.row, graph.searchable, anchors_of(graph)))
        for urls, graph, journal in shards
    ]


def rebuilt(
    shards: list[StoredShard], pages: list[list[IndexPage]], manifest: Manifest, folder: Path
) -> list[ShardIndex]:
    paths = [folder / str(number) for number in range(len(shards))]
    builds = [IndexBuild(some, PageDigests.none(len(some))) for some in pages]
    blocks = zip(builds, paths, pool([each.count_blocks() for each in builds]), strict=True)
    written = [build.write(path, manifest.stop_words, counts) for build, path, counts in blocks]
    for each, shard, totals in zip(
        written, shards, pool([w.tally() for w in written]), strict=True
    ):
        each.finish(shard.graph.score[shard.graph.searchable], totals)
    return list(map(ShardIndex, paths))


def in_process(indexes: list[ShardIndex], manifest: Manifest) -> Engine:
    """The exact match, in relevance order."""

    def search(text: str) -> list[str]:
        parsed = parse(text, stop_list(manifest.stop_words))
        task = QueryPhase(parsed.query, "relevance", 0, 0 if parsed.is_empty else CUTOFF)
        hits = [hit for index in indexes for hit in query_phase(index, task, ()).hits]
        hits.sort(key=lambda hit: (-hit.sort_key, -hit.score, hit.url))
        return [hit.url for hit in hits[:CUTOFF]]

    return lambda text: search(text) or search(by_parts(text))


def over_http(port: int, match: str, order: str) -> Engine:
    return lambda text: [r["url"] for r in ask(port, text, match=match, order=order)["results"]]


def bm25(pages: list[list[IndexPage]]) -> dict[str, Engine]:
    """tantivy over title and body, requiring any word of the query or all of them."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("url", stored=True, tokenizer_name="raw")
    builder.add_text_field("title")
    builder.add_text_field("body")
    index = tantivy.Index(builder.build())
    writer = index.writer(num_threads=1)
    for page in (page for some in pages for page in some):
        text = page.text()
        body = "\n".join(text.blocks)
        writer.add_document(tantivy.Document(url=page.url, title=text.title, body=body))
    writer.commit()
    index.reload()
    searcher = index.searcher()

    def engine(joiner: str) -> Engine:
        def search(text: str) -> list[str]:
            # A quoted compound, such as os.path, is a phrase to tantivy.
            words = [word for word in text.replace("\\", " ").split() if re.search(r"[^\W_]", word)]
            quoted = joiner.join('"{}"'.format(word.replace('"', " ")) for word in words)
            query, _ = index.parse_query_lenient(quoted, ["title", "body"])
            return [searcher.doc(at)["url"][0] for _, at in searcher.search(query, CUTOFF).hits]

        return search

    return {"tantivy, any word": engine(" OR "), "tantivy, all words": engine(" AND ")}


def place_of(engine: Engine, judgement: Judgement) -> int | None:
    urls = engine(judgement.query)
    return next((place for place, url in enumerate(urls, 1) if url in judgement.answers), None)


def subsets(
    judgements: list[Judgement], domain_of: dict[str, str], tuned_on: list[str]
) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, judgement in enumerate(judgements):
        domain = domain_of.get(judgement.answers[0], "not crawled")
        names = ["All", f"Site {domain}"]
        names += [] if IDENTIFIER.search(judgement.query) else ["Not identifiers"]
        if tuned_on:
            names.append("Sites tuned on" if domain in tuned_on else "Other sites")
        for name in names:
            rows[name].append(row)
    return dict(sorted(rows.items(), key=lambda each: (each[0].startswith("Site "), each[0])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("queries", type=Path, help="as for `quadrank evaluate`")
    parser.add_argument("--data", type=Path, default=Path("quadrank-data"))
    parser.add_argument("--tuned-on", nargs="+", default=[], metavar="DOMAIN")
    parser.add_argument("--index-pages", default=INDEX_PAGES, metavar="REGEX", help="their URLs")
    options = parser.parse_args()

    judgements, data = read_judgements(options.queries), DataFolder(options.data)
    manifest = CatalogFile(data.catalogs).read().snapshot()
    shards = open_shards(data, manifest)
    pages = pages_of(shards, re.compile(options.index_pages))
    with tempfile.TemporaryDirectory() as folder, serving(options.data) as (_, port):
        muted = rebuilt(shards, pages, manifest, Path(folder))
        engines = {
            "Forgiving": over_http(port, "forgiving", "relevance"),
            "Exact": over_http(port, "exact", "relevance"),
            "Exact, no index anchors": in_process(muted, manifest),
            **bm25(pages),
            "PageRank, forgiving": over_http(port, "forgiving", "pagerank"),
            "PageRank, exact": over_http(port, "exact", "pagerank"),
        }
        places = [[place_of(engine, each) for each in judgements] for engine in engines.values()]
    names = [domain.name for domain in manifest.corpus.domains]
    domain_of = {page.url: names[page.domain] for some in pages for page in some}
    print_table(
        ["Queries", "Number", *engines],
        (
            [name, len(rows), *(f"{figures([each[n] for n in rows]).mrr:.3f}" for each in places)]
            for name, rows in subsets(judgements, domain_of, options.tuned_on).items()
        ),
    )


if __name__ == "__main__":
    try:
        main()
    except QuadrankError as error:
        raise SystemExit(f"relevance: {error}") from None
