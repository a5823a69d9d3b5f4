import asyncio
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from multidict import CIMultiDict

from crawler.extraction import pool
from crawler.extraction.content import Content, extract
from crawler.extraction.options import DEFAULT_OPTIONS
from crawler.extraction.pool import BlockingPool, ExtractionPool
from tests.support.visiting import asynchronous


def numbered(pattern, count):
    return "".join(pattern.replace("#", str(number)) for number in range(count))


def page(markup, name=""):
    headers = CIMultiDict({"Content-Type": "text/html", "X-Odd": "caf\udce9"})
    return Content(f"http://a.test/{name}", 200, headers, markup.encode())


ORDINARY = [page(f"<title>T{n}</title><p>word{n} <a href=/{n + 1}>on</a>", n) for n in range(40)]
ENDLESS = page("<div>" * 200_000)
QUADRATIC = {
    "deep": "<div>" * 50_000,
    "ends that are ignored": "<span><div></span>" * 50_000,
    "attributes": f"<p {numbered('a# ', 100_000)}>",
    "merged attributes": numbered("<body a#>", 70_000),
}
GIGABYTES = f"<p><a href={'x' * 1_000_000}>" + "<p>x" * 4000  # the parser copies the link


def assert_same_as_in_this_process(contents, results):
    for content, (visit, packed) in zip(contents, results, strict=True):
        expected, whole = extract(content, DEFAULT_OPTIONS)
        assert (visit, packed.links, packed.text) == (expected, whole.links, whole.text)


def extractors(root=None):
    """The living children of the fork servers that `root` has started."""
    servers = [
        each
        for each in psutil.Process(root).children()
        if each.status() != "zombie" and "crawler.extraction.forkserver" in each.cmdline()
    ]
    return [each for server in servers for each in server.children() if each.status() != "zombie"]


async def until(condition):
    async with asyncio.timeout(60):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found


@pytest.mark.parametrize("name", QUADRATIC)
@asynchronous
async def test_a_page_that_takes_too_long_fails_alone(name, monkeypatch):
    monkeypatch.setattr("crawler.extraction.content.PAGE_SECONDS", 0.3)
    contents, one = [*ORDINARY[:20], page(QUADRATIC[name]), *ORDINARY[20:]], ExtractionPool(1)
    results = await asyncio.gather(*(one.extract(each, DEFAULT_OPTIONS) for each in contents))
    visit, packed = results.pop(20)
    assert (visit.outcome, packed) == ("refused", None)
    assert visit.reason == "reading it took longer than the limit of 0.3 s"
    assert_same_as_in_this_process(ORDINARY, results)


@asynchronous
async def test_of_a_batch_only_the_page_at_fault_fails(monkeypatch):
    monkeypatch.setattr("crawler.extraction.content.PAGE_SECONDS", 0.1)
    slow = page("<dl>" * 30_000)
    contents, one = [*ORDINARY[:3], slow, *ORDINARY[3:6]], ExtractionPool(1)
    assert sum(len(each.body) for each in contents) < pool._BATCH_BYTES
    results = await asyncio.gather(*(one.extract(each, DEFAULT_OPTIONS) for each in contents))
    assert results.pop(3)[0].reason == "reading it took longer than the limit of 0.1 s"
    assert_same_as_in_this_process(ORDINARY[:6], results)


def test_a_page_that_needs_too_much_memory_fails_alone(monkeypatch):
    monkeypatch.setattr("crawler.extraction.content.PAGE_SECONDS", 60)
    with BlockingPool() as blocking:
        visit, _ = blocking.extract(page(GIGABYTES), DEFAULT_OPTIONS)
        after = blocking.extract(ORDINARY[0], DEFAULT_OPTIONS)
    assert (visit.outcome, visit.reason) == (
        "refused",
        "reading it needed more memory than the limit allows",
    )
    assert_same_as_in_this_process(ORDINARY[:1], [after])


@asynchronous
async def test_a_job_is_run_again_after_one_crash_and_fails_after_two():
    one, killed = ExtractionPool(1), set()
    await until(lambda: not extractors())
    jobs = asyncio.gather(*(one.extract(each, DEFAULT_OPTIONS) for each in [ENDLESS, *ORDINARY]))
    for _ in range(2):
        [victim] = await until(lambda: set(extractors()) - killed)
        killed.add(victim)
        victim.send_signal(signal.SIGSEGV)
    (visit, _), *others = await jobs
    assert visit.outcome == "failed"
    assert visit.reason.startswith("reading it crashed the process (Segmentation fault")
    assert_same_as_in_this_process(ORDINARY, others)


@asynchronous
async def test_a_lost_fork_server_costs_nothing():
    one = ExtractionPool(1)
    await one.extract(ORDINARY[0], DEFAULT_OPTIONS)
    children = extractors()
    children[0].parent().kill()
    for each in children:
        each.kill()
    assert_same_as_in_this_process(ORDINARY[:1], [await one.extract(ORDINARY[0], DEFAULT_OPTIONS)])


@asynchronous
async def test_processes_start_under_load_and_end_when_idle(monkeypatch):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0.2)
    await until(lambda: not extractors())
    three = ExtractionPool(3)
    jobs = [asyncio.create_task(three.extract(ENDLESS, DEFAULT_OPTIONS)) for _ in range(2)]
    await until(lambda: len(extractors()) >= 2)
    assert_same_as_in_this_process(
        ORDINARY[:1], [await three.extract(ORDINARY[0], DEFAULT_OPTIONS)]
    )
    assert not any(job.done() for job in jobs)
    await until(lambda: len(extractors()) == 2)


CLIENT = """
from multidict import CIMultiDict
from crawler.extraction.content import Content
from crawler.extraction.options import DEFAULT_OPTIONS
from crawler.extraction.pool import BlockingPool

print("started", flush=True)
content = Content("http://a.test/", 200, CIMultiDict(), b"<div>" * 900_000 + b" " * 30_000_000)
BlockingPool().extract(content, DEFAULT_OPTIONS)
"""


def test_a_script_runs_once_and_leaves_no_process_when_it_is_killed(tmp_path):
    (tmp_path / "client.py").write_text(CLIENT)
    with subprocess.Popen([sys.executable, tmp_path / "client.py"], stdout=subprocess.PIPE) as run:
        [busy] = asyncio.run(until(lambda: extractors(run.pid)))
        asyncio.run(until(lambda: busy.cpu_times().user > 0.2))
        left = [busy, busy.parent()]
        os.kill(run.pid, signal.SIGKILL)
        assert run.stdout.read() == b"started\n"
    deadline = time.monotonic() + 20  # less than the page's limit of time
    while left and time.monotonic() < deadline:
        left = [each for each in psutil.wait_procs(left, 0.1)[1] if each.status() != "zombie"]
    assert not left


WITHOUT_RLIMIT = """
import sys
from crawler.extraction import forkserver, jobs
forkserver.MAX_MEMORY, forkserver._POLLS_MEMORY = 150 << 20, True
forkserver.fork_server_now()
process = forkserver.ExtractionProcess()
content = jobs.Content("http://a.test/", 200, {}, sys.stdin.buffer.read())
job = jobs.Job(content, jobs.ExtractOptions())
process.socket.sendall(b"".join(jobs.message([job])))
print(process.socket.recv(1), process.exit_code() == jobs.OUT_OF_MEMORY)
"""


def test_memory_is_polled_where_the_system_does_not_limit_it():
    markup = f"<p><a href={'x' * 1_000_000}>" + "<p>x" * 200 + "<div>" * 200_000
    command = [sys.executable, "-c", WITHOUT_RLIMIT]
    done = subprocess.run(command, input=markup, capture_output=True, text=True)
    assert done.stdout == "b'' True\n", done.stderr
