"""The Python API, in real scripts: against the command line, and in every place it is called."""

import json
import signal
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from tests.support.cli import PATIENCE, Process, Quadrank, eventually
from tests.support.webserver import Response, Site
from tests.support.workers import running_workers

PAGES = {
    "/": "<title>Home</title><a href=/parking>Parking permits</a> <a href=/map.pdf>map</a>",
    "/parking": "<title>Parking</title>parking for bicycles <a href=/>home</a>",
}
# No script has a __main__ guard. At its end it has no child process, living or dead.
START = "import sys, json, msgspec, psutil, pytest, quadrank\nROOT = sys.argv[1]\n"
END = "\nassert not psutil.Process().children(recursive=True)\n"


def script(quadrank, code, root):
    (quadrank.folder / "script.py").write_text(START + textwrap.dedent(code) + END)
    return [sys.executable, "script.py", root]


def execute(quadrank, code, root=""):
    """What the script printed. The API itself must print nothing."""
    done = subprocess.run(
        script(quadrank, code, root),
        cwd=quadrank.folder,
        env=quadrank.environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture(scope="module")
def site():
    with Site(PAGES) as site:
        yield site


@pytest.fixture(scope="module")
def crawled(site, tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("crawled"))
    quadrank("run", site.url(), "--rate", 0)
    return quadrank


def test_a_script_gets_the_answers_of_the_commands(quadrank, site):
    code = """
        events = []
        report = quadrank.run([ROOT], rate=0, damping=0.5, label="first", on_event=events.append)
        assert (report.pages, report.ranking.damping, report.failed) == (2, 0.5, ())
        assert quadrank.events.RankingStarted(nodes=3, links=3) in events
        with quadrank.open(snapshot="first") as index:
            urls, matrix = index.graph()
            print(json.dumps(msgspec.to_builtins({
                "report": report,
                "search": index.search("parking", order="relevance", limit=1, explain=True),
                "why": index.why(ROOT + "parking"),
                "nodes": [node._asdict() for node in index.nodes()],
                "links": [link._asdict() for link in index.links()],
                "matrix": sorted((urls[i], urls[j]) for i, j in zip(*matrix.nonzero())),
            })))
    """
    found = json.loads(execute(quadrank, code, site.url()))

    assert found["report"] == quadrank.json("report")
    options = ("--order", "relevance", "--limit", 1, "--explain")
    assert found["search"] == quadrank.json("search", "parking", *options)
    assert found["search"]["results"][0]["url"] == site.url("/parking")
    assert found["why"] == quadrank.json("why", site.url("/parking"))
    for part in "nodes", "links":
        lines = quadrank("export", part, "--format", "jsonl").stdout.splitlines()
        assert found[part] == list(map(json.loads, lines))
    links = [("/", "/map.pdf"), ("/", "/parking"), ("/parking", "/")]
    assert found["matrix"] == [list(map(site.url, link)) for link in links]


def test_it_works_within_a_running_event_loop(quadrank, site):
    code = """
        import asyncio, threading

        async def cell():
            threads = set()
            quadrank.run(ROOT, rate=0, on_event=lambda _: threads.add(threading.current_thread()))
            assert threads == {threading.main_thread()}
            with quadrank.open() as index:
                await asyncio.sleep(0)
                print(index.search("bicycles").total)

        asyncio.run(cell())
    """
    assert execute(quadrank, code, site.url()) == "1\n"


def test_threads_run_at_once_and_share_an_index(quadrank, site):
    code = """
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(4) as pool:
            print(*pool.map(lambda data: quadrank.run(ROOT, data=data, rate=0).pages, "ab"))
            with pool.submit(quadrank.open, "a").result() as index:
                print(*set(pool.map(lambda _: index.search("bicycles").total, range(40))))
    """
    assert execute(quadrank, code, site.url()) == "2 2\n1\n"


def test_failures_are_errors_and_leave_no_process(crawled, site):
    code = """
        def fail(event):
            raise ZeroDivisionError

        with pytest.raises(ZeroDivisionError):
            quadrank.run(ROOT, data="other", on_event=fail)
        for call, cause in [
            (lambda: quadrank.run(data="empty"), "no site to crawl"),
            (lambda: quadrank.run(ROOT, workers=0), "workers must be 1 to 256"),
            (lambda: quadrank.run(ROOT, damping=2), "damping"),
            (lambda: quadrank.run(ROOT, data="script.py/data"), "script.py"),
            (lambda: quadrank.open("empty"), "nothing has been ranked"),
            (lambda: quadrank.open(snapshot=7), "no snapshot #7"),
        ]:
            with pytest.raises(quadrank.Error, match=cause):
                call()
        with pytest.raises(quadrank.Error, match="order must be"), quadrank.open() as index:
            index.search("parking", order="best")
        with pytest.raises(quadrank.Error, match="closed"):
            index.nodes()
        assert quadrank.open().search("bicycles").total == 1  # dropped, and never closed
    """
    execute(crawled, code, site.url())


def test_an_index_closes_though_the_program_has_forked(crawled):
    code = """
        import multiprocessing, time

        with quadrank.open():
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
            child.start()
        child.kill()
        child.join()
    """
    crawled.environment["GRPC_VERBOSITY"] = "NONE"  # it remarks on every fork
    execute(crawled, code)


def test_an_interrupt_ends_the_workers_and_the_next_run_resumes(quadrank):
    code = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have ignored it
        with pytest.raises(KeyboardInterrupt):
            quadrank.run(ROOT, rate=0)
        assert not psutil.Process().children(recursive=True)
        print("interrupted", flush=True)
        print(quadrank.run(on_event=print).pages, "pages")
    """
    held = [True]

    def slow(_):
        while held:
            time.sleep(0.02)
        return "at last"

    with (
        Site({"/": "<a href=/slow>on</a>", "/slow": slow}) as site,
        Process(script(quadrank, code, site.url()), quadrank, "log") as process,
    ):
        try:
            eventually(lambda: "/slow" in site.paths)
            workers = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            process.wait_for("interrupted")
        finally:
            held.clear()
        assert workers and not any(worker.is_running() for worker in workers)
        assert process.wait() == 0, process.output
    assert "Resuming the interrupted crawl" in process.output and "2 pages" in process.output


def test_a_run_that_lost_a_domain_says_so(quadrank, site):
    with Site({"/": Response(status=404)}) as broken:
        code = f"""
            with pytest.warns(RuntimeWarning, match="the crawl failed for"):
                report = quadrank.run([ROOT, {broken.url()!r}], rate=0)
            print(*(domain.root for domain in report.domains if domain.name in report.failed))
        """
        assert execute(quadrank, code, site.url()) == f"{broken.url()}\n"


def test_a_search_on_a_cluster_that_lost_a_worker_is_partial(quadrank, site):
    code = """
        events = []
        with quadrank.open(on_event=events.append) as index:
            response = index.search("bicycles")
            print(response.partial, response.total, "partial" in str(events[-1]))
            with pytest.raises(quadrank.Error, match="no worker has shard"):
                index.nodes()
    """
    with Site(PAGES) as other, running_workers(quadrank, count=2) as workers:
        quadrank.configure(workers.config([site.url(), other.url()]))
        quadrank("run")
        workers.processes[0].kill()
        workers.processes[0].wait()
        assert execute(quadrank, code) == "True 1 True\n"


@pytest.mark.parametrize("start", ["import quadrank", "import quadrank.cli.main"])
def test_starting_imports_no_heavy_library(start):
    heavy = {"asyncio", "fastapi", "grpc", "msgspec", "numpy", "rich"}
    code = f"{start}; import sys; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
