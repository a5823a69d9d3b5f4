"""`quadrank refresh`, through real workers."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import quadrank as api
from coordinator.refreshing import BATCH_SIZE
from tests.support.cli import PATIENCE, eventually
from tests.support.planted_web import planted_site
from tests.support.webserver import Response, Site, in_turn, plain, redirect, silence, status
from tests.support.workers import running_workers

pytestmark = pytest.mark.filterwarnings("ignore:not refreshed")


def page(title, text="", *links):
    return f"<title>{title}</title><p>common {text}" + "".join(f"<a href={u}></a>" for u in links)


def small_site(*paths):
    return {"/": page("Home", "", *paths)} | {path: page(path, "dated") for path in paths}


class Served:
    """A search server, and refreshes through its workers. URLs are given as paths of one site."""

    def __init__(self, quadrank, server, site):
        self._quadrank, self.server, self._site = quadrank, server, site

    def refresh(self, *paths):
        urls = [self._site.url(path) if path[0] == "/" else path for path in paths]
        self.report = api.refresh(urls, data=self._quadrank.data)
        return {self._path(each.url): each.outcome for each in self.report.pages}

    def found(self, query):
        answer = self.server.json("/search", q=query, limit=100, match="exact")
        return sorted(self._path(each["url"]) for each in answer["results"])

    def _path(self, url):
        return url.removeprefix(self._site.url(""))


@contextmanager
def served(quadrank, site, config="", domain=""):
    settings = f"{config}\n[search]\ndeadline = 60\n[[domain]]\nname = 'one'\n"
    quadrank.configure(f"{settings}root = '{site.url()}'\n{domain}")
    quadrank("run")
    with quadrank.serving() as server:
        yield Served(quadrank, server, site)


def test_each_url_has_its_outcome(quadrank):
    paths = ("/same", "/edit", "/gone", "/hide", "/block", "/down", "/move", "/dir/", "/cookie")
    login = "Basic " + base64.b64encode(b"user:secret").decode()
    domain = "username = 'user'\npassword = 'secret'\nexclude = ['/private']"
    with (
        Site(small_site(*paths)) as site,
        Site() as foreign,
        served(quadrank, site, "[crawl]\nretries = 0", domain) as index,
    ):
        site.pages |= {
            "/robots.txt": plain("User-agent: *\nDisallow: /block"),
            "/edit": page("Edited", "zebra"),
            "/gone": status(410),
            "/hide": Response(site.pages["/hide"], headers={"X-Robots-Tag": "noindex"}),
            "/down": status(503),
            "/move": redirect("/moved", 301),
            "/moved": page("Moved", "zebra"),
            "/dir/": page("Folder", "zebra"),
            "/dir": page("Folder", "zebra"),
            "/edit?from=mail": page("Edited", "zebra"),
            "/edit?id=2": page("Another", "zebra"),
            "/cookie": lambda r: (
                page("Cookie", "zebra")
                if "cookie" in r.headers
                else redirect("/cookie", headers={"Set-Cookie": "a=b"})
            ),
            "/new": lambda r: r.headers["authorization"] == login and page("New", "zebra"),
            "/loop": redirect("/loop"),
            "/away": redirect(foreign.url()),
        }
        expected = {
            "/same": "unchanged",
            "/edit": "updated",
            "/new": "added",
            "/down": "failed",
            **dict.fromkeys(("/gone", "/hide", "/block", "/move", "/never"), "gone"),
            **dict.fromkeys(("/dir/index.html", "/dir", "/edit?from=mail"), "updated"),
            "/edit?id=2": "added",
            "/cookie": "updated",
            **dict.fromkeys(("/private", "/blocked", "/a.pdf", "/loop", "/away"), "refused"),
            foreign.url(): "refused",
        }
        site.log.clear()
        assert index.refresh(*expected) == expected | {"/moved": "added"}
        assert all(each.reason for each in index.report.failed)
        assert not foreign.log
        assert not {"/private", "/block", "/blocked", "/a.pdf"} & set(site.paths)
        new = ["/cookie", "/dir/", "/edit", "/edit?id=2", "/moved", "/new"]
        assert (index.found("zebra"), index.found("dated")) == (new, ["/down", "/same"])
        top = [each["title"] for each in index.server.json("/top")["top"]]
        assert sorted(top) == ["/down", "/same", "Cookie", "Edited", "Folder", "Home"]

        with api.open(quadrank.data) as opened:
            added, edited, gone = (opened.why(site.url(p)) for p in ("/new", "/edit", "/gone"))
        assert added.indexed and added.provisional and added.score and added.rank is None
        assert (edited.title, edited.provisional, edited.depth) == ("Edited", False, 1)
        assert (gone.outcome, gone.indexed, gone.in_degree) == ("broken", False, 1)
        assert added.refreshed and edited.refreshed and gone.refreshed
        assert "provisional" in quadrank("why", site.url("/new")).stdout
        printed = quadrank("refresh", site.url("/new"), site.url("/down"), status=3).stdout
        assert [line.split()[0] for line in printed.splitlines()] == ["unchanged", "failed"]


def test_a_wrong_call_is_refused_before_any_work(tmp_path):
    for urls, message in (
        ([], "give 1 to 1,000 URLs"),
        ([f"http://127.0.0.1/{n}" for n in range(1001)], "run --only"),
        (["/relative"], "is not a web address"),
        (["http://127.0.0.1/"], "nothing has been ranked"),
    ):
        with pytest.raises(api.Error, match=message):
            api.refresh(urls, data=tmp_path / "data")
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_an_import_cannot_be_refreshed(quadrank):
    (quadrank.folder / "edges.tsv").write_text("http://127.0.0.1/a\thttp://127.0.0.1/b\n")
    quadrank("import", "edges.tsv")
    assert "is an import" in quadrank("refresh", "http://127.0.0.1/a", status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_new_pages_are_classified_as_a_crawl_would(quadrank, seed):
    planted = planted_site(seed)
    extras = [*planted.originals, *planted.errors, *planted.not_content]
    late = dict.fromkeys([*extras, "/a/story7"], status(404))
    with Site(planted.pages | late) as site, served(quadrank, site, "preset = 'site'") as index:
        site.pages = planted.pages | {"/fees.txt": plain("Fees\n\nTuition is due in August.")}
        assert index.refresh("/a/story7", "/fees.txt") == dict.fromkeys(
            ("/a/story7", "/fees.txt"), "added"
        )
        before = index.found("college")
        outcomes = index.refresh(*extras)
        assert index.found("college") == before
        assert {outcomes[path] for path in planted.errors} == {"gone"}
        targets = {each.url: each.target for each in index.report.pages}
        assert {path: targets[site.url(path)] for path in planted.originals} == {
            path: site.url(original) for path, original in planted.originals.items()
        }
        assert index.found("tuition august") == ["/fees.txt"]

        site.pages["/renamed"], site.pages["/a/story7"] = site.pages["/a/story7"], site.pages["*"]
        assert index.refresh("/renamed") == {"/renamed": "added", "/a/story7": "gone"}


@pytest.mark.slow
def test_a_replay_keeps_twins_together_and_a_site_whole(quadrank):
    pages = small_site("/a/", "/a/index.html", "/b/", "/b/index.html", "/c", "/d", "/e")
    pages["/a/index.html"], pages["/b/index.html"] = pages["/a/"], pages["/b/"]
    with (
        Site(pages) as site,
        Site({"/": "Other"}) as other,
        served(quadrank, site, domain=f"[[domain]]\nroot = '{other.url()}'") as index,
    ):
        pages |= {"/a/": page("A", "zebra", "/new"), "/b/": status(404), "/new": page("N", "zebra")}
        pages["/b/index.html"] = pages["/b/"]
        index.refresh("/a/", "/b/", "/new")
        quadrank("rank")
        assert (index.found("zebra"), index.found("dated")) == (["/a/", "/new"], ["/c", "/d", "/e"])
        assert not quadrank.json("why", site.url("/new"))["provisional"]

        pages["/"] = page("Closed", "maintenance")
        assert index.refresh("/") == {"/": "updated"}
        assert quadrank.json("run", status=3)["failed"] == ["one"]
        assert index.found("maintenance") == ["/"]
        assert (index.found("zebra"), index.found("dated")) == (["/a/", "/new"], ["/c", "/d", "/e"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "leaving", [status(404), redirect("/"), "<meta name=robots content=noindex>"]
)
def test_a_twin_that_is_still_there_takes_the_place_of_a_page_that_is_gone(quadrank, leaving):
    pages = small_site("/a", "/copy", "/lost", "/c", "/d")
    pages["/a"] = pages["/copy"] = pages["/lost"] = page("Zebras", "zebra " * 50)
    with Site(pages) as site, served(quadrank, site, "preset = 'site'") as index:
        assert index.found("zebra") == ["/a"]
        pages |= {"/a": leaving, "/lost": status(404)}
        assert index.refresh("/a") == {"/a": "gone", "/copy": "added", "/lost": "gone"}
        assert index.found("zebra") == ["/copy"]
        quadrank("rank")
        assert index.found("zebra") == ["/copy"]
        assert quadrank.json("why", site.url("/copy"))["outcome"] == "page"


@pytest.mark.slow
def test_refreshes_and_a_crawl_share_the_rate_and_the_refresh_goes_first(quadrank):
    paths = [f"/p{n}" for n in range(20)]
    with Site(small_site("/p0")) as site, served(quadrank, site, "[crawl]\nrate = 4") as index:
        site.log.clear()
        for _ in range(4):
            index.refresh("/p0")
        assert site.peak_rate() <= 4

        site.pages = small_site(*paths) | {"/new": page("New", "zebra")}
        site.log.clear()
        arrived, release = threading.Event(), threading.Event()
        site.pages["/slow"] = lambda _: (
            arrived.set() or (release.wait(PATIENCE) and page("S", "zebra"))
        )
        with quadrank.start("run") as run, ThreadPoolExecutor() as pool:
            eventually(lambda: "/p1" in site.paths)
            assert index.refresh("/new") == {"/new": "added"}
            assert site.paths.count("/robots.txt") == 1 and site.peak_rate() <= 4
            assert site.paths.index("/new") < len(paths)
            outlasting = pool.submit(index.refresh, "/slow")
            assert arrived.wait(PATIENCE) and run.wait(PATIENCE) == 0
            release.set()
            assert outlasting.result() == {"/slow": "added"}
        assert index.found("zebra") == ["/new", "/slow"]

        site.pages = small_site("/p0")
        quadrank("run", "--force")
        for number in (1, 2):
            assert list(quadrank.data.glob("shards/*/edits/*-*"))
            quadrank("snapshots", "--delete", number)
        assert index.found("zebra") == []
        assert not list(quadrank.data.glob("shards/*/edits/*-*"))


@pytest.mark.slow
def test_only_the_urls_own_worker_is_needed(quadrank):
    with (
        Site(small_site("/a")) as a,
        Site(small_site("/a")) as b,
        running_workers(quadrank) as workers,
    ):
        quadrank.configure(workers.config([a.url(), b.url()]))
        domains = quadrank.json("run")["domains"]
        a.pages["/a"] = b.pages["/a"] = page("A", "zebra")
        workers.kill(lost := workers.addresses.index(domains[1]["worker"]))
        pages = quadrank.json("refresh", a.url("/a"), b.url("/a"), status=3)["pages"]
        assert [each["outcome"] for each in pages] == ["updated", "failed"]
        assert domains[1]["worker"] in pages[1]["reason"]
        workers.kill(1 - lost)
        workers.start(0, 1)
        assert [r["url"] for r in quadrank.json("search", "zebra")["results"]] == [a.url("/a")]


@pytest.mark.slow
def test_a_copy_on_another_site_stays_one_only_while_it_is_one(quadrank):
    def story(name, canonical=""):
        text = " ".join(f"{name}{n}" for n in range(30))
        head = f"<link rel=canonical href={canonical}>" * bool(canonical)
        return f"<title>{name}</title>{head}<p>{text}"

    with Site({"/": "<a href=/copy>Copy</a>", "/copy": story("comet") + " "}) as site, Site() as b:
        b.pages = {
            "/": "<a href=/c>C</a><a href=/m>M</a>",
            "/c": story("comet"),
            "/m": story("moon"),
        }
        other = f"[[domain]]\nroot = '{b.url()}'"
        with served(quadrank, site, "preset = 'site'", other) as index:
            assert index.found("comet7") == [b.url("/c")]
            site.pages |= {"/m": story("moon", b.url("/m")), "/sun": story("sun", b.url("/m"))}
            outcomes = index.refresh("/copy", "/m", "/sun")
            assert outcomes == {"/copy": "unchanged", "/m": "unchanged", "/sun": "added"}
            assert index.found("comet7 OR moon7 OR sun7") == ["/sun", b.url("/c"), b.url("/m")]
            b.pages["/c"] = status(404)
            assert index.refresh("/copy") == {"/copy": "added", b.url("/c"): "gone"}
            assert index.found("comet7") == ["/copy"]
            quadrank("rank")
            assert index.found("comet7 OR moon7 OR sun7") == ["/copy", "/sun", b.url("/m")]


@pytest.mark.slow
def test_a_split_domain_lists_no_page_twice_and_a_kill_keeps_whole_batches(quadrank):
    folders = [f"/f{n}/" for n in range(6)]
    with Site(small_site(*folders)) as site, served(quadrank, site, domain="shards = 3") as index:
        site.pages |= {
            path: page(folder, "zebra") for folder in folders for path in (folder, folder[:-1])
        }
        assert set(index.refresh(*(folder[:-1] for folder in folders)).values()) == {"updated"}
        assert index.found("zebra") == folders

        paths = [f"/n?id={n}" for n in range(BATCH_SIZE + 5)]  # one shard has them all
        site.pages |= {path: page(path, "yak") for path in paths}
        site.pages[paths[-1]] = in_turn(silence(), site.pages[paths[-1]])
        with quadrank.start("refresh", *map(site.url, paths)) as command:
            eventually(lambda: paths[-1] in site.paths)
            command.kill()
        assert eventually(lambda: index.found("yak")) == sorted(paths[:BATCH_SIZE])
        assert list(index.refresh(*paths).values()) == ["unchanged"] * BATCH_SIZE + ["added"] * 5

        damaged = max(quadrank.data.glob("shards/*/edits/*-*"), key=lambda path: path.name)
        damaged.write_bytes(damaged.read_bytes()[:-9])
        assert damaged.name in quadrank("rank", status=1).stderr
        assert damaged.name in quadrank("run").stdout
        assert (index.found("zebra"), index.found("yak")) == (folders, [])
