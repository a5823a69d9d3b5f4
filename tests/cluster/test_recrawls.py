"""A second run asks only for what has changed, and an outage never empties the index."""

import pytest

from tests.support.cli import eventually
from tests.support.webserver import Site, hang_up, status

QUICK_TO_FAIL = "[crawl]\nretries = 0\n"


def department(word, size=6):
    pages = {f"/{n}": f"<title>{word} {n}</title>{word}" for n in range(1, size)}
    return {"/": word + "".join(f" <a href={path}>go</a>" for path in pages), **pages}


@pytest.fixture
def crawled(quadrank):
    with Site(department("amber")) as amber, Site(department("basalt")) as basalt:
        amber.pages["/1"] += " <a href=/behind>go</a>"
        amber.pages["/behind"] = "hidden gem"
        quadrank.configure(QUICK_TO_FAIL)
        quadrank("run", amber.url(), basalt.url())
        amber.log.clear()
        basalt.log.clear()
        yield amber, basalt


def pages_of(report):
    return [(domain["pages"], domain["state"]) for domain in report["domains"]]


def test_unchanged_pages_are_not_sent_again(quadrank, crawled):
    amber, basalt = crawled
    before = quadrank.table("nodes")
    amber.pages["/2"] = "<title>amber 2</title>freshly written"
    assert quadrank.json("run")["snapshot"] == 2
    assert [r.path for r in amber.log + basalt.log if r.status == 200] == ["/2"]
    assert quadrank.table("nodes") == before
    assert quadrank.json("search", "freshly")["total"] == 1
    assert quadrank.json("search", "basalt")["total"] == 6


@pytest.mark.parametrize("failure", [status(500), hang_up()], ids=["500", "hang-up"])
def test_a_gone_page_goes_and_a_failing_one_stays_with_its_links(quadrank, crawled, failure):
    amber, _ = crawled
    amber.pages |= {"/1": failure, "/2": status(404), "/3": status(410)}
    assert pages_of(quadrank.json("run")) == [(5, "fresh"), (6, "fresh")]
    assert quadrank.json("search", "gem")["total"] == 1
    kept = quadrank.json("why", amber.url("/1"))
    assert kept["indexed"] and "last good version" in kept["reason"]


def test_a_domain_that_is_down_keeps_its_crawl_while_the_others_update(quadrank, crawled):
    amber, basalt = crawled
    amber.stop()
    basalt.pages["/1"] = "renewed"
    for _ in range(2):
        assert pages_of(quadrank.json("run", status=3)) == [(7, "stale"), (6, "fresh")]
    assert quadrank.json("search", "renewed OR gem")["total"] == 2
    assert "stale" in quadrank("status").stdout
    assert pages_of(quadrank.json("run", "--force", status=3)) == [(0, "failed"), (6, "fresh")]


def test_a_domain_that_lost_half_its_pages_needs_force(quadrank, crawled):
    amber, _ = crawled
    amber.pages["/"] = "Under construction"
    done = quadrank("run", status=3)
    assert "it has 1 page where it had 7" in done.stdout
    assert quadrank.json("search", "amber")["total"] == 6
    assert pages_of(quadrank.json("run", "--force")) == [(1, "fresh"), (6, "fresh")]


def test_only_leaves_the_other_domains_alone(quadrank, crawled):
    amber, basalt = crawled
    assert pages_of(quadrank.json("run", "--only", basalt.url())) == [(7, "kept"), (6, "fresh")]
    assert not amber.log and basalt.log
    assert "none of the domains" in quadrank("run", "--only", "physics", status=2).stderr


def test_adding_and_removing_a_domain_keeps_the_rest_and_says_so(quadrank, crawled):
    amber, basalt = crawled
    with Site(department("cobalt", 3)) as cobalt:
        said = quadrank("run", amber.url(), cobalt.url()).stderr
    assert "new, so every page is fetched" in said and "its 6 pages leave the index" in said
    assert all(request.status != 200 for request in amber.log) and not basalt.log
    assert quadrank.json("search", "amber OR basalt OR cobalt")["total"] == 9


def test_a_mistyped_root_changes_nothing(quadrank, crawled):
    amber, _ = crawled
    assert "no page could be crawled" in quadrank("run", amber.url("/nope/"), status=1).stderr
    assert pages_of(quadrank.json("run")) == [(7, "fresh"), (6, "fresh")]


def test_a_new_stop_list_needs_no_crawl(quadrank, crawled):
    quadrank.configure(QUICK_TO_FAIL + '[search]\nstop_words = ["amber"]\n')
    quadrank("rank")
    assert quadrank.json("search", "amber", "go")["ignored"] == ["amber"]
    assert quadrank.json("search", "go")["total"] == 3
    assert not crawled[0].log


def test_every_repeats_the_run_beside_the_search(quadrank, crawled):
    with quadrank.serving("--every", "1s", "--serve", command="run") as server:
        eventually(lambda: server.json("/search", q="amber")["snapshot"] >= 2)
        crawled[0].pages["/2"] = "latecomer"
        eventually(lambda: server.json("/search", q="latecomer")["total"])
    assert server.process.returncode == 0


def test_retention_rollback_and_labels(quadrank, crawled):
    def kept():
        listing = quadrank.json("snapshots")
        return [each["snapshot"] for each in listing["snapshots"]], listing["published"]

    quadrank.configure("[cluster]\nkeep_snapshots = 2\n")
    for options in (["--label", "2026", "--damping", 0], [], [], []):
        quadrank("rank", *options)
    assert kept() == ([2, 4, 5], 5)
    assert sorted({path.name for path in quadrank.data.glob("shards/*/snapshots/*")}) == list("245")
    assert len({each["score"] for each in quadrank.json("report", "--snapshot", 2026)["top"]}) == 1
    assert (
        quadrank.json("rollback")["snapshot"] == 4 == quadrank.json("search", "amber")["snapshot"]
    )
    assert "is published" in quadrank("snapshots", "--delete", 4, status=1).stderr
    quadrank("snapshots", "--delete", 2026)
    assert "no snapshot before 4" in quadrank("rollback", status=1).stderr
    assert quadrank.json("rank")["snapshot"] == 6
