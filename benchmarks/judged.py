"""nDCG@10 of the forgiving match on judged collections, and of tantivy on the same documents.

    python -m benchmarks.judged FOLDER... [--semantic]

A folder has docs.jsonl (id, title, text), queries.tsv (id, text) and qrels.tsv (query, document,
grade). Each document is served as a page and crawled, and the queries are asked over HTTP.
"""

import argparse
import html
import json
import math
import re
import statistics
import tempfile
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tantivy

from benchmarks.measuring import QUADRANK, measure
from benchmarks.search import ask, serving

CUTOFF = 10


def rows_of(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def ndcg(ranking, grades):
    """The grade is the gain."""

    def dcg(gains):
        return sum(gain / math.log2(place) for place, gain in enumerate(gains[:CUTOFF], 2))

    return dcg([grades.get(each, 0) for each in ranking]) / dcg(sorted(grades.values())[::-1])


@contextmanager
def site_of(documents):
    """One `noindex` page links to them all, with no link text."""
    links = "".join(f'<a href="/d/{number}"></a>' for number in range(len(documents)))
    pages = {"/": f'<meta name="robots" content="noindex">{links}'}
    for number, each in enumerate(documents):
        title, text = html.escape(each["title"]), html.escape(each["text"])
        pages[f"/d/{number}"] = f'<html lang="en"><title>{title}</title><p>{text}</p>'

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            body = pages.get(self.path, "").encode()
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def quadrank_rankings(documents, queries, scratch, semantic):
    """With `semantic`, it ranks again the crawl that an earlier call left in `scratch`."""
    config, data = scratch / "quadrank.toml", scratch / "data"
    search = "[search]\ndeadline = 60\n" + "semantic = true\n" * semantic
    config.write_text("[crawl]\ntrap_limit = 0\n" + search)
    if semantic:
        measure(*QUADRANK, "rank", "--data", data, "-c", config)
    else:
        with site_of(documents) as root:
            measure(*QUADRANK, "run", root, "--data", data, "-c", config)
    with serving(data, "-c", config) as (_, port):
        return [
            [int(each["url"].rpartition("/")[2]) for each in answer["results"]]
            for answer in (
                ask(port, text, order="relevance", match="forgiving") for text in queries
            )
        ]


def tantivy_rankings(documents, queries):
    """BM25 over title and text, with English stems, matching any word."""
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("number", stored=True)
    for field in ("title", "text"):
        builder.add_text_field(field, tokenizer_name="en_stem")
    schema = builder.build()
    index = tantivy.Index(schema)
    writer = index.writer(num_threads=1)
    for number, each in enumerate(documents):
        fields = {"number": number, "title": each["title"], "text": each["text"]}
        writer.add_document(tantivy.Document.from_dict(fields, schema))
    writer.commit()
    index.reload()
    searcher = index.searcher()
    plain = (" ".join(re.findall(r"\w+", text.lower())) for text in queries)
    parsed = (index.parse_query(text, ["title", "text"]) for text in plain)
    return [
        [searcher.doc(at)["number"][0] for _, at in searcher.search(query, CUTOFF).hits]
        for query in parsed
    ]


def scores_of(folder, semantic):
    documents = list(map(json.loads, (folder / "docs.jsonl").read_text().splitlines()))
    numbers = {str(each["id"]): number for number, each in enumerate(documents)}
    grades = defaultdict(dict)
    for query, document, grade in rows_of(folder / "qrels.tsv"):
        if int(grade) > 0:
            grades[query][numbers.get(document, document)] = int(grade)
    queries = {key: text for key, text in rows_of(folder / "queries.tsv") if key in grades}
    rankings = {"tantivy": tantivy_rankings(documents, queries.values())}
    with tempfile.TemporaryDirectory() as scratch:
        for name, uses_model in {"Words": False, "With the model": True}.items():
            if semantic or not uses_model:
                rankings[name] = quadrank_rankings(
                    documents, queries.values(), Path(scratch), uses_model
                )
    return {
        name: statistics.mean(map(ndcg, lists, map(grades.get, queries)))
        for name, lists in rankings.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--semantic", action="store_true", help="also with the embedding model")
    options = parser.parse_args()
    table = {folder.name: scores_of(folder, options.semantic) for folder in options.folders}
    print(f"{'':<16}", *(f"{name:>10}" for name in [*table, "Mean"]))
    for engine in next(iter(table.values())):
        row = [scores[engine] for scores in table.values()]
        print(f"{engine:<16}", *(f"{each:>10.3f}" for each in [*row, statistics.mean(row)]))


if __name__ == "__main__":
    main()
