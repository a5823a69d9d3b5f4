"""A second run asks only for what has changed, and an outage never empties the index."""

from contextlib import ExitStack

import pytest

from tests.support.cli import eventually
from tests.support.webserver import Site, hang_up, silence, status

QUICK_TO_FAIL = "[crawl]\nretries = 0\noutage_wait = 1\n"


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


def test_compact_leaves_no_replaced_record_even_of_a_domain_that_is_left_out(quadrank, crawled):
    amber, basalt = crawled

    def records_of(path):
        files = quadrank.data.glob("shards/*/crawls/*/*.[0-9]*")
        return sum(
            each.read_bytes().count(amber.url(path).encode() + b"\xa7outcome") for each in files
        )

    amber.pages["/2"] = "freshly written"
    quadrank("crawl")
    assert (records_of("/2"), records_of("/3")) == (2, 1)
    quadrank("run", "--compact", "--only", basalt.url())
    assert (records_of("/2"), records_of("/3")) == (1, 1)
    assert quadrank.json("search", "freshly OR amber")["total"] == 6


@pytest.mark.parametrize("failure", [status(500), hang_up()], ids=["500", "hang-up"])
def test_a_gone_page_goes_and_a_failing_one_stays_with_its_links(quadrank, crawled, failure):
    amber, _ = crawled
    amber.pages |= {"/1": failure, "/2": status(404), "/3": status(410)}
    assert pages_of(quadrank.json("run")) == [(5, "fresh"), (6, "fresh")]
    assert quadrank.json("search", "gem")["total"] == 1
    kept = quadrank.json("why", amber.url("/1"))
    assert kept["indexed"] and "last good version" in kept["reason"]


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_only_keeps_what_was_known_of_the_others(quadrank, crawled):
    amber, basalt = crawled
    quadrank.configure(QUICK_TO_FAIL + "max_pages = 4\n")
    quadrank("run")
    amber.stop()
    before = quadrank.json("run", status=3)["domains"][0]
    after = quadrank.json("run", "--only", basalt.url())["domains"][0]
    assert after | {"worker": ""} == before | {"worker": ""}
    assert after["outcomes"]["capped"] and "the cap of 4" in after["notes"][1]
    refusal = quadrank("run", "--only", basalt.url(), "--depth", 0, status=2).stderr
    assert "was crawled to 5" in refusal


def test_a_renamed_domain_that_is_down_is_not_lost(quadrank, crawled):
    amber, basalt = crawled
    amber.pages["/"] = status(410)
    quadrank.configure(
        f'sites = ["{basalt.url()}"]\n[[domain]]\nname = "A"\nroot = "{amber.url()}"'
    )
    assert "nothing was changed" in quadrank("run", "-c", "quadrank.toml", status=1).stderr
    assert quadrank.json("search", "amber")["total"] == 6


def test_a_resumed_crawl_tries_again_what_may_have_been_mended(quadrank):
    with Site({"/": status(404)}) as late, Site(department("amber")) as amber:
        amber.pages |= {"/1": status(403), "/2": status(404), "/3": "<a href=/slow>on</a>"}
        amber.pages["/slow"] = silence()
        with quadrank.start("run", late.url(), amber.url()) as run:
            eventually(lambda: {"/1", "/2", "/slow"} <= set(amber.paths))
            run.wait_for("2 failed")
        late.pages["/"] = amber.pages["/1"] = amber.pages["/slow"] = "mended"
        assert pages_of(quadrank.json("run")) == [(1, "fresh"), (6, "fresh")]
    assert amber.paths.count("/2") == 1


def test_the_workers_remember_what_the_coordinator_has_lost(quadrank, crawled):
    quadrank.configure("[rank]\ndamping = 0.5\n[cluster]\nkeep_snapshots = 9\n")
    quadrank("run", "--rounds", 1)
    (quadrank.folder / "quadrank.toml").unlink()
    (quadrank.data / "recipe").unlink()
    (foreign := quadrank.data / "shards/mine").mkdir()
    for label in ("", "1"):
        ranking = quadrank.json("rank", "--sweeps", 5, "--label", label)["ranking"]
        assert (ranking["damping"], ranking["sweeps"], ranking["converged"]) == (0.5, 5, True)
    assert "write '#1' or '#4'" in quadrank("rollback", 1, status=2).stderr
    assert quadrank.json("rollback", "#1")["snapshot"] == 1 and foreign.exists()


def test_search_answers_while_a_later_run_is_crawling(quadrank, crawled):
    crawled[0].pages["/1"] = silence()
    with quadrank.serving("--serve", command="run") as server:
        assert server.json("/search", q="amber")["snapshot"] == 1


@pytest.mark.slow
def test_a_series_of_runs_outlives_the_server_whose_workers_it_used(quadrank, crawled):
    with ExitStack() as stack:
        with quadrank.serving():
            series = stack.enter_context(quadrank.start("run", "--every", 5))
            series.wait_for("The next run")
        series.wait_for("Snapshot 3")
