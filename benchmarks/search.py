"""HTTP search on the manuals, beside other checkouts, and Meilisearch if that is on PATH."""

import json
import random
import shutil
import socket
import statistics
import time
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks import load, manuals
from benchmarks.measuring import QUADRANK, disk_use, measure, memory_of, running, show, versions
from rankworker.crawling.journal import JournalReader
from searchapi.judgements import read_judgements
from webcore.records import Outcome
from webcore.tables import CODE, UrlTable

SECONDS = 10
OFFERED = {"pagerank": 300, "relevance": 150}  # searches a second, for the p99
_MEILI_SNIPPETS = {"attributesToCrop": "text", "cropLength": 30, "attributesToHighlight": "text"}


@contextmanager
def serving(data, *options, quadrank=QUADRANK):
    command = (*quadrank, "serve", "--port", 0, "--data", data, *options)
    with running(*command, ready=r"Search is at http://[\d.]+:(\d+)/") as (process, found):
        yield process, int(found[1])


def ask(port, query, **options):
    url = f"http://127.0.0.1:{port}/search?{urlencode({'q': query, **options})}"
    with build_opener(ProxyHandler({})).open(url) as response:
        answer = json.load(response)
    if answer["partial"]:
        raise RuntimeError(f"the answer to {query!r} is partial")
    return answer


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


def queries_for(pages, file):
    if file:
        queries = [judgement.query for judgement in read_judgements(file)]
        random.Random(0).shuffle(queries)  # a file may list them site by site
        return queries
    titles = random.Random(0).sample([page["title"] for page in pages if page["title"]], 400)
    return [" ".join(title.split(" — ")[0].split()[:4]) for title in titles]


def take_turns(trials, repeats):
    """Each trial's loads. In short turns, so that a machine's slow spells fall on all of them.

    A trial at an offered rate runs in one piece, so that a queue has the time to form.
    """
    for port, paths, _ in trials.values():
        load.apply(port, paths, 2)
    loads = {name: [] for name in trials}
    for _ in range(repeats):
        turns = {name: [] for name, (_, _, offered) in trials.items() if not offered}
        for turn in range(SECONDS):
            for name in turns:
                port, paths, _ = trials[name]
                start = turn * len(paths) // SECONDS
                turns[name].append(load.apply(port, paths[start:] + paths[:start], 1))
        for name, (port, paths, offered) in trials.items():
            if offered:
                loads[name].append(load.apply(port, paths, SECONDS, offered=offered))
            else:
                loads[name].append(load.Load(*map(statistics.mean, zip(*turns[name], strict=True))))
    return loads


def main(scratch, options):
    commands = versions(options)
    folders = {name: scratch / f"data-{number}" for number, name in enumerate(commands)}
    with manuals.served(scratch) as roots:
        for name, command in commands.items():
            measure(*command, "run", *roots, "--data", folders[name])
    data = folders.pop("Quadrank")
    pages = list(pages_in(data))
    queries, trials, ours = queries_for(pages, options.queries), {}, {}

    with serving(data) as (process, port), ExitStack() as peer:
        others = {
            name: peer.enter_context(serving(folder, quadrank=commands[name]))[1]
            for name, folder in folders.items()
        }
        for order, offered in OFFERED.items():
            paths = paths_of("/search", queries, order=order)
            trials[own := f"Quadrank, {order} order, with snippets"] = (port, paths, None)
            for name, its_port in others.items():
                trials[theirs := f"  {name}, {order} order"] = (its_port, paths, None)
                ours[theirs] = own
            trials[f"  p99 at {offered} a second"] = (port, paths, offered)
            trials[f"  forgiving, {order} order"] = (
                port,
                paths_of("/search", queries, order=order, match="forgiving"),
                None,
            )
        if shutil.which("meilisearch"):
            its_port = peer.enter_context(meilisearch(scratch, pages))
            for name, more in (("titles only", {}), ("with snippets", _MEILI_SNIPPETS)):
                paths = paths_of(
                    "/indexes/pages/search", queries, attributesToRetrieve="url,title", **more
                )
                trials[f"Meilisearch, {name}"] = (its_port, paths, None)
        else:
            print("Meilisearch is not on PATH; conda-forge has it")
        measured = take_turns(trials, options.repeats)
        for name, loads in measured.items():
            if trials[name][2]:
                show(name, [each.p99 for each in loads], "ms")
            else:
                own_rates = [each.rate for each in measured.get(ours.get(name), ())]
                show(name, [each.rate for each in loads], "a second", own_rates)
        show("Quadrank's memory", [memory_of(process)], "MB")
