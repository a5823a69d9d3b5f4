"""Fills a data folder with every kind of stored thing, and notes what Quadrank answers from it.

scripts/format_fixture.py does both with a release, and test_data_folder.py asks today's code.
"""

import json
import time

from tests.compatibility.sample_web import revise
from tests.compatibility.surface import in_parallel
from tests.support.archives import gzipped, random_archive
from tests.support.cli import eventually
from tests.support.webserver import silence

# Stored URLs hold these, so a crawl resumes only on them. They are below the ephemeral range.
PORTS = (28461, 28462, 28463)
ARTS, SCIENCE = (f"http://127.0.0.1:{port}" for port in PORTS[:2])
CONFIG = f"""
[crawl]
retries = 0
[cluster]
keep_snapshots = 9
[search]
stop_words = ["the", "of"]
hidden = ["/g6/"]
synonyms = [["lab", "garnet"]]
deadline = 60
[[domain]]
name = "Arts"
root = "{ARTS}/"
shards = 2
sitemaps = true
[[domain]]
name = "Science"
root = "{SCIENCE}/"
"""
SNAPSHOTS = ("first", "2", "edges", "archive")
QUERIES = (
    *("amber", "the amber cobalt", '"dune ember"', '"of the heath"', "fj* -cobalt", "lab"),
    *("novelty OR twice", "site:Science themeb", "cafe 東京", "ambre", "host1"),
)
EXPLAINED = ("/g0/p1", "/moved", "/loop", "/twin?again", "/report.pdf", "/private/page", "/orphan")
SAVED = ("--data", "saved-options")
# Of the run and not of the data: timings, and the addresses of local workers.
_UNSTABLE = ("took_ms", "worker")


def fill(quadrank, arts, science, version):
    """A crawl, a recrawl, two imports and an interrupted crawl. A second folder has no config.

    From format 2 on, also refreshed pages, a removal, and a crawl under the `site` preset.
    """
    quadrank("run", science.url(), "--depth", 1, *SAVED, *("--preset", "site") * (version > 1))
    quadrank.configure(CONFIG)
    quadrank("run", "--label", "first")
    revise(arts)
    quadrank("run")
    if version > 1:
        edit(arts)
        quadrank("refresh", *map(arts.url, ("/g0/p2", "/g4/p21", "/notice")))
        quadrank("remove", science.url("/g0/p1"))
    (quadrank.folder / "edges.tsv").write_text("a\tb\nb\tc\nc\ta\nd\ta\n")
    quadrank("import", "edges.tsv", "--label", "edges")
    (quadrank.folder / "web.warc.gz").write_bytes(gzipped(random_archive(1, hosts=2, size=40)))
    quadrank("import", "web.warc.gz", "--label", "archive", "--shards", 2, status=None)

    change_again(arts)
    withheld, science.pages["/g1/p5"] = science.pages["/g1/p5"], silence()
    science.log.clear()
    with quadrank.start("crawl") as crawl:
        eventually(lambda: "/g1/p5" in science.paths)
        time.sleep(7)  # by when the journal has been synced
        crawl.kill()
    science.pages["/g1/p5"] = withheld
    time.sleep(3)  # for the local workers to notice, and end


def edit(arts):
    """What was refreshed: a page changes, one goes and one comes."""
    arts.pages["/g0/p2"] += "<p>novelty of a refresh"
    arts.pages["/g4/p21"] = None
    arts.pages["/notice"] = "<title>Notice</title><p>amber novelty that nothing links to"


def change_again(arts):
    """What the interrupted crawl saw, and no snapshot has."""
    arts.pages["/g0/p0"] += "<p>novelty before the interruption"


def stored_answers(quadrank):
    """From the snapshots as they lie."""
    calls = [("snapshots",), ("compare", "first", 2), ("audit",), ("why", f"{ARTS}/g3/p17")]
    found = {name: answers(quadrank, name) for name in SNAPSHOTS}
    found["why"] = in_parallel(lambda path: quadrank.json("why", ARTS + path), EXPLAINED)
    found["commands"] = in_parallel(lambda call: quadrank.json(*call), calls)
    found["searches"] = searches(quadrank, *SNAPSHOTS)
    found["unfinished"] = quadrank.json("status")["unfinished_crawl"]
    return stable(found)


def answers(quadrank, snapshot):
    def rows(table):
        text = quadrank("export", table, "--format", "jsonl", "--snapshot", snapshot).stdout
        return list(map(json.loads, text.splitlines()))

    tables = ("nodes", "links", "urls")
    return dict(zip(tables, in_parallel(rows, tables), strict=True))


def searches(quadrank, *snapshots):
    with quadrank.serving() as server:
        found = {
            f"{snapshot}, {order}: {query}": server.json(
                "/search", q=query, order=order, snapshot=snapshot, limit=6, explain="true"
            )
            for snapshot in snapshots
            for order in ("pagerank", "relevance")
            for query in QUERIES
        }
        found["suggest"] = server.json("/suggest", q="them")
        return found | {f"stats {each}": server.json("/stats", snapshot=each) for each in snapshots}


def later_answers(quadrank, arts, science):
    """After ranking the stored crawl again, and after finishing the interrupted one."""
    config = ("-c", "quadrank.toml")
    quadrank("rank", "--label", "again", *config)
    arts.log.clear()
    science.log.clear()
    assert "Resuming the interrupted crawl" in quadrank("run", "--label", "done", *config).stderr
    log = [(site.url(each.path), each.status) for site in (arts, science) for each in site.log]
    requests = sorted({f"{status} {url}" for url, status in log})
    found = {name: answers(quadrank, name) for name in ("again", "done")}
    found["searches"] = searches(quadrank, "again", "done")
    (quadrank.folder / "quadrank.toml").unlink()
    found["saved options"] = quadrank.json("run", *SAVED)
    return stable(found, "created", "crawled", "residual", "rounds"), requests


def stable(value, *also):
    if isinstance(value, dict):
        return {k: stable(v, *also) for k, v in value.items() if k not in (*_UNSTABLE, *also)}
    return [stable(each, *also) for each in value] if isinstance(value, list) else value
