"""Seeded refreshes, removals, recrawls and kills, and a model of what search must then show.

QUADRANK_LIVE_TRIALS chooses the seeds: `300` is 0 to 299, and `100-149` is those fifty.
"""

import os
import random
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count, pairwise, product
from typing import NamedTuple

import psutil

import quadrank as api
from tests.support.cli import PATIENCE, eventually
from tests.support.webserver import redirect, status

WORDS = ("amber", "basalt", "cobalt", "dune", "ember", "fjord")
# The home page always links to these, so that no step can lose half of a site.
LASTING = ("/", "/p1", "/p2", "/p3", "/p4", "/p5")
PASSING = ("/q1", "/q2", "/q3", "/q4")
GATE = "/p5"
REFRESHES = 8  # in a trial, among one of each other step


def seeds(default="2"):
    first, _, last = os.environ.get("QUADRANK_LIVE_TRIALS", default).rpartition("-")
    return range(int(first), int(last) + 1) if first else range(int(last))


class Page(NamedTuple):
    title: str  # a word that no other version of any page has
    words: tuple[str, ...]
    links: tuple[str, ...]
    noindex: bool

    def html(self):
        head = "<meta name=robots content=noindex>" * self.noindex
        links = "".join(f"<a href={url}></a>" for url in self.links)
        return f"<title>{self.title}</title>{head}<p>{' '.join(self.words)}</p>{links}"


def is_result(version):
    """A version is a Page, the URL of a redirect, or None for a 404."""
    return isinstance(version, Page) and not version.noindex


class Crawl(NamedTuple):
    versions: dict  # of the URLs that it reached
    began: dict  # for each site, the time at which its last fetching began


class Trial:
    def __init__(self, quadrank, sites, seed, cluster=""):
        self.quadrank, self.sites, self.rng = quadrank, sites, random.Random(seed)
        self.site_of = {s.url(path): s for s, path in product(sites, LASTING + PASSING)}
        self.clock, self.titles, self.live = count(), [], {}
        self.snapshots, self.published, self.crawl = {}, 0, None
        self.edits, self.removed = [], set()  # an edit is a time, a URL and a version
        for url in self.site_of:
            self.change(url)
        domains = (
            f'[[domain]]\nname = "s{n}"\nroot = "{site.url()}"\nshards = {1 + n * (seed % 2)}\n'
            for n, site in enumerate(sites)
        )
        settings = "[crawl]\ndepth = 50\nretries = 0\n[search]\ndeadline = 60\n"
        quadrank.configure(cluster + settings + "".join(domains))
        self.where = {"data": quadrank.data, "config": quadrank.folder / "quadrank.toml"}

    def steps(self, without=""):
        steps = [name for name in dir(self) if name.startswith("step_") and name != without]
        steps += ["step_refresh"] * (REFRESHES - 1)
        self.rng.shuffle(steps)
        return steps

    def change(self, url, only_text=False):
        rng, site, old = self.rng, self.site_of[url], self.live.get(url)
        path, kind = url.removeprefix(site.url("")), rng.random()
        self.titles.append("x" + "".join(rng.choices("bcdfghjklmnpqrstvwz", k=7)))
        links = rng.sample(sorted(self.site_of), 2) + [site.url(p) for p in LASTING] * (path == "/")
        version = Page(self.titles[-1], tuple(rng.choices(WORDS, k=4)), tuple(links), False)
        if only_text:
            version = version._replace(links=old.links)
        elif path in PASSING and kind < 0.4:
            version = None if kind < 0.25 else rng.choice(self.sites).url(rng.choice(LASTING))
        elif path != "/" and kind > 0.85:
            version = version._replace(noindex=True)
        self.live[url] = version
        is_page = isinstance(version, Page)
        site.pages[path] = version.html() if is_page else version and redirect(version)

    def with_edits(self, crawl):
        later = (e for e in self.edits if e[0] > crawl.began[self.site_of[e[1]]])
        return crawl.versions | {url: version for _, url, version in later}

    def shown(self):
        return self.with_edits(self.snapshots[self.published])

    def note_crawl(self, snapshot, fetched, began):
        """The sites in `fetched` were crawled from then on, and the others replayed."""
        known = self.with_edits(self.crawl) if self.crawl else {}
        known |= {url: v for url, v in self.live.items() if self.site_of[url] in fetched}
        reached, waiting = {}, [site.url() for site in self.sites]
        for url in waiting:
            if url in known and url not in reached:
                reached[url] = version = known[url]
                waiting += version.links if isinstance(version, Page) else filter(None, [version])
        times = (self.crawl.began if self.crawl else {}) | dict.fromkeys(fetched, began)
        self.crawl = self.snapshots[snapshot] = Crawl(reached, times)
        self.published = snapshot

    def refresh(self, urls, checked=True):
        before, report = self.shown(), api.refresh(urls, **self.where)
        targets = [self.live[url] for url in urls if isinstance(self.live[url], str)]
        self.edits += [(next(self.clock), url, self.live[url]) for url in urls + targets]

        def outcome(url):
            old, new = before.get(url), self.live[url]
            if is_result(new):
                return "added" if not is_result(old) else "unchanged" if old == new else "updated"
            return outcome(new) if isinstance(new, str) and not is_result(old) else "gone"

        found = [(each.url, each.outcome) for each in report.pages[: len(urls)]]
        assert not report.failed
        assert not checked or found == [(url, outcome(url)) for url in urls]
        return report

    def some_changed(self, most=3):
        urls = self.rng.sample(sorted(self.site_of), self.rng.randint(1, most))
        for url in urls:
            if self.rng.random() < 0.8:
                self.change(url)
        return urls

    def step_refresh(self):
        """Each is followed by a merge, which the next answers may overlap."""
        self.refresh(self.some_changed())

    def step_refresh_that_fails(self):
        site, path = self.rng.choice(self.sites), self.rng.choice(LASTING)
        page, site.pages[path] = site.pages[path], status(503)
        with warnings.catch_warnings(action="ignore"):
            assert api.refresh([site.url(path)], **self.where).pages[0].outcome == "failed"
        site.pages[path] = page

    def step_remove(self):
        url = self.rng.choice([site.url(path) for site in self.sites for path in LASTING])
        api.remove([url], **self.where)
        self.removed.add(url)
        self.check()
        self.change(url)
        [page] = self.refresh([url]).pages
        assert ("remove --undo" in page.reason) == is_result(self.live[url])

    def step_run(self):
        self.some_changed()
        began = next(self.clock)
        self.note_crawl(api.run(force=True, **self.where).snapshot, self.sites, began)

    def step_run_only(self):
        self.some_changed()
        began, n = next(self.clock), self.rng.randrange(2)
        report = api.run(only=f"s{n}", force=True, **self.where)
        self.note_crawl(report.snapshot, [self.sites[n]], began)

    def step_rank(self):
        requests = [len(site.log) for site in self.sites]
        self.note_crawl(self.quadrank.json("rank")["snapshot"], [], None)
        assert [len(site.log) for site in self.sites] == requests

    def step_rollback(self):
        kept = self.quadrank.json("snapshots")["snapshots"]
        self.published = self.rng.choice([each["snapshot"] for each in kept])
        self.quadrank("rollback", self.published)

    @contextmanager
    def held_run(self):
        """A run that has fetched a site's home page, and waits for another."""
        site, release = self.rng.choice(self.sites), threading.Event()
        page, arrived = site.pages[GATE], threading.Event()
        site.pages[GATE] = lambda _: arrived.set() or (release.wait(PATIENCE) and page)
        began = next(self.clock)
        with self.quadrank.start("run", "--force") as run:
            assert arrived.wait(PATIENCE)
            site.pages[GATE] = page
            try:
                yield run, site, release
            finally:
                release.set()
        self.note_crawl(self.server.json("/stats")["snapshot"], self.sites, began)

    def step_refresh_during_a_run(self):
        with self.held_run() as (run, site, release):
            self.change(site.url(), only_text=True)
            self.refresh([site.url()])
            self.check()
            release.set()
            assert run.wait(PATIENCE) == 0, run.output

    def step_refresh_after_a_killed_run(self):
        with self.held_run() as (run, site, release):
            run.kill()
            run.wait()
            release.set()
            self.change(site.url(), only_text=True)
            self.refresh([site.url()])
            self.check()
            api.run(force=True, **self.where)

    def step_kill_workers(self):
        """At some moment after a refresh's first request. The job goes on with other workers."""
        urls, sent = self.some_changed(), sum(len(site.log) for site in self.sites)
        [supervisor] = psutil.Process(self.server.process.pid).children()
        with ThreadPoolExecutor() as pool:
            refreshing = pool.submit(self.refresh, urls, checked=False)
            eventually(lambda: sum(len(site.log) for site in self.sites) > sent)
            time.sleep(self.rng.random() * 0.1)
            for process in supervisor.children():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            refreshing.result()
        api.refresh(urls, **self.where)
        eventually(self.server_is_whole)

    def server_is_whole(self):
        answer = self.server.get("/search", q="amber OR basalt OR cobalt OR dune OR ember OR fjord")
        return answer.status == 200 and '"partial":false' in answer.text

    def check(self):
        shown = self.shown()
        pages = {u: v for u, v in shown.items() if is_result(v) and u not in self.removed}
        queries = {word: lambda p, word=word: word in p.words for word in WORDS}
        a, b = self.rng.sample(WORDS, 2)
        queries[f"{a} {b}"] = lambda p: {a, b} <= set(p.words)
        queries[f'"{a} {b}"'] = lambda p: (a, b) in pairwise(p.words)
        queries[f"{a} -{b}"] = lambda p: a in p.words and b not in p.words
        for query, matches in queries.items():
            answer = self.server.json("/search", q=query, limit=100)
            expected = sorted((url, page.title) for url, page in pages.items() if matches(page))
            assert sorted((r["url"], r["title"]) for r in answer["results"]) == expected, query
            assert (answer["total"], answer["partial"]) == (len(expected), False)
            order = [(-r["score"], r["url"]) for r in answer["results"]]
            assert order == sorted(order)
        for title in self.titles:
            suggested = self.server.json("/suggest", q=title[:-1])["suggestions"]
            assert suggested == [page.title for page in pages.values() if page.title == title]
        ranked = self.snapshots[self.published].versions
        top = {each["url"]: each["title"] for each in self.server.json("/top")["top"]}
        assert {url: top.get(url) for url in pages if isinstance(ranked.get(url), Page)} == {
            url: page.title for url, page in pages.items() if isinstance(ranked.get(url), Page)
        }
        assert all(isinstance(shown[url], Page) and url not in self.removed for url in top)
