"""HTTP search on the manuals, beside Meilisearch if that is on PATH."""

import json
import random
import shutil
import socket
import time
from contextlib import closing, contextmanager
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks import load, manuals
from benchmarks.measuring import QUADRANK, disk_use, measure, memory_of, running, show
from rankworker.crawling.journal import JournalReader
from searchapi.judgements import read_judgements
from webcore.records import Outcome
from webcore.tables import CODE, UrlTable

SECONDS, OFFERED = 10, 300
_MEILI_SNIPPETS = {"attributesToCrop": "text", "cropLength": 30, "attributesToHighlight": "text"}


@contextmanager
def serving(data):
    command = (*QUADRANK, "serve", "--port", 0, "--data", data)
    with running(*command, ready=r"Search is at http://[\d.]+:(\d+)/") as (process, found):
        yield process, int(found[1])


def paths_of(route, queries, **options):
    return [f"{route}?{urlencode({'q': query, 'limit': 10, **options})}" for query in queries]


def pages_in(data):
    for folder in sorted(data.glob("shards/*/crawls/*")):
        table = UrlTable.open(folder)
        with closing(JournalReader(folder / table.journal[0])) as journal:
            for row in (table.outcome == CODE[Outcome.PAGE]).nonzero()[0].tolist():
                text = journal.read(int(table.record[row])).text()
                yield {"url": table.url[row], "title": text.title, "text": "\n".join(text.blocks)}


@contextmanager
def meilisearch(scratch, pages):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def call(path, body=None):
        content = body and json.dumps(body).encode()
        request = Request(
            f"http://127.0.0.1:{port}{path}", content, {"Content-Type": "application/json"}
        )
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)

    folders = ("--db-path", scratch / "meili", "--dump-dir", scratch / "dumps")
    flags = ("--no-analytics", "--log-level", "WARN", "--http-payload-size-limit", "1GB")
    with running(
        "meilisearch", *folders, *flags, "--http-addr", f"127.0.0.1:{port}", ready="listening"
    ):
        time.sleep(1)  # it says so a moment before it does
        began = time.perf_counter()
        task = call("/indexes/pages/documents", [{"id": n, **page} for n, page in enumerate(pages)])
        while (state := call(f"/tasks/{task['taskUid']}"))["status"] != "succeeded":
            if state["status"] == "failed":
                raise RuntimeError(state)
            time.sleep(0.5)
        show(
            f"Meilisearch {call('/version')['pkgVersion']}: indexing",
            [time.perf_counter() - began],
            "s",
        )
        show("  disk", [disk_use(scratch / "meili")], "MB")
        yield port


def main(scratch, options):
    def rates(name, port, paths):
        load.apply(port, paths, 2)
        show(
            name,
            [load.apply(port, paths, SECONDS).rate for _ in range(options.repeats)],
            "a second",
        )

    with manuals.served(scratch) as roots:
        measure(*QUADRANK, "run", *roots, "--data", data := scratch / "data")
    pages = list(pages_in(data))
    if options.queries:
        queries = [judgement.query for judgement in read_judgements(options.queries)]
        random.Random(0).shuffle(queries)  # a file may list them site by site
    else:
        titles = random.Random(0).sample([page["title"] for page in pages if page["title"]], 400)
        queries = [" ".join(title.split(" — ")[0].split()[:4]) for title in titles]

    with serving(data) as (process, port):
        for order in ("pagerank", "relevance"):
            paths = paths_of("/search", queries, order=order)
            rates(f"Quadrank, {order} order, with snippets", port, paths)
            paced = [
                load.apply(port, paths, SECONDS, offered=OFFERED) for _ in range(options.repeats)
            ]
            show(f"  p99 at {OFFERED} a second", [each.p99 for each in paced], "ms")
        show("  memory", [memory_of(process)], "MB")

    if not shutil.which("meilisearch"):
        print("Meilisearch is not on PATH; conda-forge has it")
        return
    with meilisearch(scratch, pages) as port:
        for name, more in (("titles only", {}), ("with snippets", _MEILI_SNIPPETS)):
            paths = paths_of(
                "/indexes/pages/search", queries, attributesToRetrieve="url,title", **more
            )
            rates(f"Meilisearch, {name}", port, paths)
