"""A server and two workers, each a process, while workers fail and snapshots change."""

import signal
import threading
from contextlib import ExitStack

import pytest

from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Site, closed_port

DEADLINE = 3


class Campus:
    def __init__(self, folder, stack):
        self.quadrank, self._stack = Quadrank(folder), stack
        self.sites = {name: stack.enter_context(Site()) for name in ("arts", "science")}
        self.ports = {name: closed_port() for name in self.sites}
        self.workers = {}
        self.write("first")
        for name in self.sites:
            self.start(name)
        self.configure()
        self.quadrank("run")
        self.server = stack.enter_context(self.quadrank.serving())
        eventually(self.is_whole)

    def write(self, served):
        for name, site in self.sites.items():
            site.pages["/"] = f"<title>{name}</title><p>Campus {served}</p><a href=/staff></a>"
            site.pages["/staff"] = f"<title>Staff</title><p>Campus {served} laboratory</p>"

    def start(self, name):
        process = self.quadrank.start(
            "worker", "--listen", f"127.0.0.1:{self.ports[name]}", "--data", name
        )
        self.workers[name] = self._stack.enter_context(process)
        process.wait_for("worker listening")

    def configure(self, search=""):
        domains = "".join(
            f'[[domain]]\nname = "{name}"\nroot = "{site.url()}"\n'
            f'workers = ["127.0.0.1:{self.ports[name]}"]\n'
            for name, site in self.sites.items()
        )
        self.quadrank.configure(
            f"{domains}[cluster]\nkeep_snapshots = 1\n[search]\ndeadline = {DEADLINE}\n{search}"
        )

    def search(self, query="campus"):
        return self.server.json("/search", q=query)

    def is_whole(self):
        return not self.search()["partial"]


@pytest.fixture(scope="module")
def campus(tmp_path_factory):
    with ExitStack() as stack:
        yield Campus(tmp_path_factory.mktemp("searcher"), stack)


def assert_lacks_science(answer):
    assert (answer["partial"], answer["missing"], answer["total"]) == (True, ["science"], 2)
    assert [(r["domain"], r["snippet"][:6]) for r in answer["results"]] == [("arts", "Campus")] * 2


def test_a_dead_worker_makes_answers_partial_until_it_is_back(campus):
    campus.workers["science"].kill()
    campus.workers["science"].wait()
    assert_lacks_science(campus.search())
    assert campus.server.json("/top")["missing"] == ["science"]
    assert campus.server.json("/readyz")["missing"] == ["science"]
    assert campus.search("sciense")["did_you_mean"] is None
    done = campus.quadrank("search", "campus", status=3)
    assert "without science" in done.stderr and str(campus.ports["science"]) in done.stderr
    campus.start("science")
    eventually(campus.is_whole)
    assert campus.search()["total"] == 4


def test_a_frozen_worker_holds_up_no_answer(campus):
    campus.workers["science"].send_signal(signal.SIGSTOP)
    try:
        assert_lacks_science(campus.search())
        eventually(lambda: campus.server.json("/readyz")["partial"])
        assert_lacks_science(campus.search())
    finally:
        campus.workers["science"].send_signal(signal.SIGCONT)
    eventually(campus.is_whole)
    assert campus.search("science")["results"][0]["title"] == "science"


def test_publishing_fails_and_mixes_no_answer(campus):
    answers, finished = [], threading.Event()

    def keep_asking():
        while not finished.wait(0.005):
            answers.append(campus.search())

    before, asker = campus.search()["snapshot"], threading.Thread(target=keep_asking)
    campus.write("second")
    asker.start()
    try:
        campus.quadrank("run")
        eventually(lambda: not asker.is_alive() or answers[-1]["snapshot"] > before)
        assert asker.is_alive()
    finally:
        finished.set()
        asker.join()
    seen = [
        (each["snapshot"], each["partial"], *(r["snippet"].split()[1] for r in each["results"]))
        for each in answers
    ]
    assert seen == sorted(seen)
    assert set(seen) == {(before, False, *["first"] * 4), (before + 1, False, *["second"] * 4)}


def test_hidden_urls_and_synonyms_apply_without_a_restart(campus):
    assert campus.search("lab")["total"] == 0
    campus.configure('synonyms = [["lab", "laboratory"]]')
    eventually(lambda: campus.search("lab")["total"] == 2)
    campus.configure('hidden = ["/staff"]')
    eventually(lambda: campus.search()["total"] == 2)
    assert campus.search("laboratry")["did_you_mean"] is None
    assert campus.server.json("/suggest", q="labor")["suggestions"] == []
    assert [each["title"] for each in campus.server.json("/top")["top"]].count("Staff") == 0
    campus.configure()
    eventually(lambda: campus.search()["total"] == 4)
    assert campus.search("laboratry")["did_you_mean"] == "laboratory"


def test_a_damaged_index_is_named_and_spoils_only_its_domain(campus):
    index = max(campus.quadrank.folder.glob("science/**/index"))
    sound = index.read_bytes()
    campus.workers["science"].kill()
    campus.workers["science"].wait()
    index.write_bytes(sound[:-9])
    campus.start("science")
    assert str(index.relative_to(campus.quadrank.folder)) in (
        campus.quadrank("search", "campus", status=3).stderr
    )
    assert_lacks_science(campus.search())
    index.write_bytes(sound)
    eventually(campus.is_whole)
