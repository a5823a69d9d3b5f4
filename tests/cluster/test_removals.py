"""`quadrank remove`, with real servers and workers."""

import getpass
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import permutations

import pytest
import zstandard
from msgspec.structs import replace

import quadrank as api
from rankworker.change_store import ChangeStore
from tests.support.cli import eventually
from tests.support.webserver import Site, redirect, status
from tests.support.workers import running_workers
from webcore.changes import REMOVE, RESTORE, new_change

PATIENT = "[search]\ndeadline = 30\n"
LINKS = "".join(f"<a href={path}></a>" for path in ("/grades/", "/old", "/pay", "/pay?year=1"))
PAGES = {
    "/": f"amber {LINKS}",
    "/grades/": "<html lang=fr><title>Marks</title>amber zeppelin",
    "/old": redirect("/older"),
    "/older": redirect("/grades/"),
    "/pay": "amber wages",
    "/pay?year=1": "amber salary",
}


def urls(rows):
    return {row["url"] for row in rows}


def found(server, **more):
    return urls(server.json("/search", q="amber", **more)["results"])


def traces(server, url):
    """The places that show the page of grades."""
    answer = server.json("/search", q="amber")
    forgiving = server.json("/search", q="zepelin", match="forgiving")
    places = {
        "results": url in urls(answer["results"]),
        "counts": answer["total"] == sum(answer["counts"].values()) == 4,
        "facets": "fr" in answer["facets"]["lang"],
        "suggestions": server.json("/suggest", q="zep")["suggestions"],
        "did_you_mean": server.json("/search", q="zepelin")["did_you_mean"],
        "corrected": forgiving["corrected"] or forgiving["did_you_mean"],
        "top": url in urls(server.json("/top")["top"]),
        "page": "Marks" in server.get("/", q="amber").text,
    }
    return {name for name, shown in places.items() if shown}


@pytest.fixture
def site(quadrank):
    with Site(dict(PAGES)) as site:
        quadrank.configure(f'sites = ["{site.url()}"]\n{PATIENT}')
        yield site


def test_a_page_leaves_every_answer_and_comes_back(quadrank, site):
    quadrank("run")
    grades = site.url("/grades/")
    with quadrank.serving() as server:
        everywhere = traces(server, grades)
        assert len(everywhere) == 8
        removal = quadrank.json("remove", site.url("/old#top"))
        assert traces(server, grades) == set()
        assert removal["urls"] == [{"url": site.url("/old"), "pages": [grades], "twins": []}]

        response = server.get("/search", q="amber")
        assert json.loads(response.text)["revision"] == 1
        assert response.headers["Cache-Control"] == "no-cache"
        assert not (response.headers["ETag"] or response.headers["Last-Modified"])

        why = quadrank.json("why", grades)
        assert not why["indexed"] and f"removed by {getpass.getuser()}@" in why["reason"]
        assert why["removed"] == removal["removed"][1] and why["removed"]["time"] in why["reason"]

        assert quadrank.json("remove", "--undo", grades)["removed"] == []
        assert traces(server, grades) == everywhere


@pytest.mark.slow
def test_it_holds_through_runs_and_rollbacks_for_every_searcher(quadrank, site):
    def indexed():
        return urls({"url": each.url} for each in index.search("amber").results)

    quadrank("run")
    with ExitStack() as stack:
        servers = [stack.enter_context(quadrank.serving()) for _ in range(2)]
        index = stack.enter_context(api.open(quadrank.data))
        assert len(indexed()) == 4
        spelt = site.url("/grades/index.html").replace("http:", "https:")
        typed = [spelt, site.url("/pay/?utm_source=mail"), site.url("/later")]
        report = api.remove(typed, data=quadrank.data)
        left = {site.url(), site.url("/pay?year=1")}
        assert indexed() == found(servers[1]) == found(servers[0]) == left
        pages = [[site.url("/grades/")], [site.url("/pay")], []]
        assert [each.pages for each in report.urls] == pages

        site.pages |= {"/": f"amber {LINKS}<a href=/later></a>", "/later": "amber"}
        ranked = quadrank.json("run")
        assert ranked["pages"] == 5 and urls(ranked["top"]) == left
        for server in servers:
            assert server.json("/search", q="amber")["revision"] == 0
            assert found(server) == found(server, snapshot=1) == left
    quadrank("rollback")
    assert urls(quadrank.json("search", "amber")["results"]) == left
    assert "in no snapshot" in quadrank("remove", site.url("/never")).stdout
    assert site.url("/never") in quadrank("remove", "--list").stdout
    assert "use `hidden`" in quadrank("remove", site.url("/staff/*")).stderr
    assert "outside every domain's scope" in quadrank("remove", "grades.html").stderr


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 3])
def test_no_twin_takes_the_place_of_a_removed_page(quadrank, site, shards):
    def shown():
        return urls(quadrank.json("search", "zeppelin")["results"])

    text = "<title>Marks</title>" + "zeppelin " * 50
    copies = [f"/node/{n}" for n in range(4)]
    site.pages |= dict.fromkeys([*copies, "/grades/"], text)
    site.pages["/"] += "".join(f"<a href={path}></a>" for path in copies)
    quadrank.configure(f'preset = "site"\n[[domain]]\nroot = "{site.url()}"\nshards = {shards}')
    quadrank("run")
    [page] = shown()
    [removal] = api.remove(page, data=quadrank.data).urls
    assert {page, *removal.twins} == set(map(site.url, [*copies, "/grades/"]))
    site.pages[page.removeprefix(site.url(""))] = status(404)
    quadrank("run", "--force")
    assert shown() == set()

    moved = f"<link rel=canonical href={site.url('/z')}>{text}"
    site.pages |= dict.fromkeys([*copies, "/z"], moved)
    site.pages["/"] += "<a href=/z></a>"
    assert f"now has the content of {site.url('/z')}, which is not" in quadrank("run").stderr
    assert api.remove(page, undo=True, data=quadrank.data).removed == []


@pytest.mark.slow
def test_an_older_snapshot_loses_the_page_under_the_url_that_it_had_then(quadrank, site):
    site.pages["/pay"] = redirect("/")
    quadrank("run")
    site.pages |= {"/old": "amber zeppelin", "/grades/": redirect("/old"), "/pay": "amber wages"}
    quadrank("run")
    report = api.remove([site.url("/old"), site.url("/pay")], data=quadrank.data)
    moved, new = (each.pages for each in report.urls)
    assert (moved, new) == ([site.url("/old"), site.url("/grades/")], [site.url("/pay")])
    left = urls(quadrank.json("search", "amber", "--snapshot", 1)["results"])
    assert left == {site.url(), site.url("/pay?year=1")}


def test_the_last_change_wins_in_any_order_of_arrival_and_with_a_slow_clock(tmp_path):
    url = "http://a.edu/x/"
    ahead = replace(new_change(REMOVE, "a", [], urls={url: url}), order=2**62)
    undone = new_change(RESTORE, "b", [ahead], urls={"https://www.a.edu/x": url})
    unknown = new_change("unheard-of", "c", [undone], urls={url: url})
    for number, changes in enumerate(permutations([ahead, undone, unknown])):
        store = ChangeStore(tmp_path / str(number))
        for arrived, change in enumerate(changes, 1):
            assert store.add([change]) and not store.add([change])
            is_out = ahead in changes[:arrived] and undone not in changes[:arrived]
            assert (url in store.removed()) == is_out


@pytest.mark.slow
def test_removals_at_once_and_during_a_run_lose_nothing(quadrank, site):
    quadrank("run")
    site.pages["/pay"] = lambda request: eventually(lambda: done) and "amber again"
    done, doomed = [], [site.url(path) for path in ("/grades/", "/pay", "/pay?year=1")]
    asked = len(site.paths)
    with quadrank.start("run") as run, ThreadPoolExecutor() as threads:
        eventually(lambda: "/pay" in site.paths[asked:])
        done += threads.map(lambda url: quadrank("remove", url), doomed)
        assert run.wait() == 0
    assert urls(quadrank.json("remove", "--list")["removed"]) == set(doomed)
    assert urls(quadrank.json("search", "amber")["results"]) == {site.url()}


@pytest.mark.slow
def test_a_worker_that_was_down_or_restored_never_shows_the_page(quadrank):
    def until_whole(server):
        while (answer := server.json("/search", q="amber"))["partial"]:
            assert not urls(answer["results"]) & set(grades)
        return urls(answer["results"])

    with Site(PAGES) as one, Site(PAGES) as two, running_workers(quadrank) as workers:
        quadrank.configure(workers.config([one.url(), two.url()], rest=PATIENT))
        quadrank("run")
        grades = [one.url("/grades/"), two.url("/grades/")]
        with quadrank.serving() as server:
            left = found(server) - set(grades)
            workers.kill(0)
            assert "does not answer" in quadrank("remove", *grades).stderr
            quadrank("remove", "--list", status=3)
            workers.start(0)
            assert until_whole(server) == left

        workers.kill(0, 1)
        shutil.rmtree(workers.folders[1] / "changes")
        workers.start(0, 1)
        assert urls(quadrank.json("search", "amber")["results"]) == left

        workers.kill(1)
        for path in workers.folders[1].glob("changes/*"):
            path.write_bytes(b"")
        workers.start(1)
        assert urls(quadrank.json("search", "amber")["results"]) == left
        assert all(path.stat().st_size for path in workers.folders[1].glob("changes/*"))


@pytest.mark.slow
def test_damage_and_backups_make_nothing_public(quadrank, site, tmp_path):
    quadrank("run")
    shutil.copytree(quadrank.data, backup := tmp_path / "backup")
    quadrank("remove", site.url("/grades/"))
    shutil.copytree(backup, quadrank.data, dirs_exist_ok=True)
    first, copy = sorted(quadrank.data.glob("changes/*"))
    first.write_bytes(first.read_bytes().replace(b"grades", b"grapes"))
    assert quadrank.json("search", "amber")["total"] == 3
    assert first.read_bytes() == copy.read_bytes()

    for path in (first, copy):
        path.write_bytes(b"{")
    refused = quadrank("search", "amber", "--json", status=3)
    assert json.loads(refused.stdout)["total"] == 0 and first.name in refused.stderr
    assert first.name in quadrank("status", status=3).stdout
    assert first.name in quadrank("report", status=1).stderr
    assert first.name in quadrank("remove", site.url("/grades/")).stderr
    first.unlink()
    copy.unlink()

    with quadrank.serving() as server:
        assert len(found(server)) == 3
        shutil.rmtree(quadrank.data / "changes")
        eventually(lambda: len(list(quadrank.data.glob("changes/2*"))) == 2)
        assert len(found(server)) == 3


def files_with(word, folder):
    """Looks at the raw bytes, and into every zstd frame wherever it begins."""

    def contents(raw):
        yield raw
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), raw):
            with suppress(zstandard.ZstdError):
                yield zstandard.ZstdDecompressor().decompressobj().decompress(raw[frame.start() :])

    files = [path for path in folder.rglob("*") if path.is_file()]
    return [str(p) for p in files if any(word in each.lower() for each in contents(p.read_bytes()))]


@pytest.mark.slow
@pytest.mark.parametrize(("way", "preset"), [("410", "site"), ("exclude", "classic")])
def test_the_manual_s_steps_erase_the_text_from_the_disk(quadrank, site, way, preset):
    def secret(version):
        head = "<title>Zeppelin</title><meta name=description content='zeppelin marks'>"
        body = "".join(f"<p>zeppelin {version} has mark {n}" for n in range(30))
        return f"{head}<h1 id=zeppelin>Zeppelin</h1>{body}<a href=/pay>zeppelin pay</a>"

    grades, site.pages["/grades/"] = site.url("/grades/"), secret("first")
    quadrank("run", "--preset", preset)
    site.pages["/grades/"] = secret("second")
    quadrank("refresh", grades)
    quadrank("remove", grades)
    before = " ".join(files_with(b"zeppelin", quadrank.data))
    assert all(place in before for place in ("journal", "edits", "index", "urls"))

    if way == "410":
        site.pages["/grades/"] = status(410)
    else:
        quadrank.configure(f'sites = ["{site.url()}"]\n[crawl]\nexclude = ["/grades/"]\n')
    assert quadrank.json("run", "--compact")["snapshot"] == 2
    quadrank("snapshots", "--delete", 1)
    assert files_with(b"zeppelin", quadrank.data) == []
    assert files_with(b"wages", quadrank.data)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "name the URLs"),
        ({"urls": "a.edu/", "list": True}, "goes alone"),
        ({"urls": ["a.edu/", "/grades"]}, "'/grades' is not a web address"),
        ({"urls": [f"a.edu/{n}" for n in range(1001)]}, "at most 1,000"),
        ({"urls": "a.edu/"}, "nothing has been ranked"),
    ],
)
def test_a_wrong_call_records_nothing(tmp_path, arguments, cause):
    with pytest.raises(api.Error, match=cause):
        api.remove(data=tmp_path, **arguments)
    assert not list(tmp_path.iterdir())
