"""Checking documents keeps to the rules of a crawl."""

import asyncio
import resource
import subprocess
import time

import pytest

from crawler.checking import check_urls
from crawler.download import LocalShortage
from tests.support.cli import COMMAND
from tests.support.webserver import Response, Site, delayed, other_loopback, plain, redirect, status
from webcore.plan import Plan
from webcore.records import Outcome
from webcore.settings import CrawlSettings, Domain

PDF = plain("%PDF", "application/pdf")


def check(domains, urls, **crawl):
    found = asyncio.run(check_urls(Plan(tuple(domains), CrawlSettings(**crawl)), urls))
    return [found[url] for url in urls]


def test_each_kind_of_answer():
    with Site() as site, Site({"*": PDF}) as stranger:
        cases = {
            "/here.pdf": (PDF, Outcome.DOCUMENT),
            "/zipped.pdf": (Response(b"x", headers={"Content-Encoding": "gzip"}), Outcome.DOCUMENT),
            "/moved.pdf": (redirect("/here.pdf"), Outcome.DOCUMENT),
            "/no-head.pdf": (
                lambda r: status(405) if r.method == "HEAD" else PDF,
                Outcome.DOCUMENT,
            ),
            "/get-only.pdf": (
                lambda r: status(404) if r.method == "HEAD" else PDF,
                Outcome.DOCUMENT,
            ),
            "/lost.pdf": (redirect("/nowhere.pdf"), Outcome.BROKEN),
            "/loop.pdf": (redirect("/loop.pdf"), Outcome.BROKEN),
            "/down.pdf": (status(500), Outcome.FAILED),
            "/away.pdf": (redirect(stranger.url("/away.pdf")), Outcome.OUT_OF_SCOPE),
            "/to-private.pdf": (redirect("/private/a.pdf"), Outcome.BLOCKED),
            "/to-excluded.pdf": (redirect("/attic/a.pdf"), Outcome.EXCLUDED),
        }
        site.pages.update({path: answer for path, (answer, _) in cases.items()})
        site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /private/")
        domain = Domain("site", site.url(), exclude=("*/attic/*",))
        visits = check([domain], [site.url(path) for path in cases], retries=0)
    assert [visit.outcome for visit in visits] == [outcome for _, outcome in cases.values()]
    assert {each.path for each in site.log if each.method == "GET"} == {
        "/robots.txt",
        "/no-head.pdf",
        "/get-only.pdf",
        "/nowhere.pdf",
        "/down.pdf",
    }
    assert not stranger.log and not {"/private/a.pdf", "/attic/a.pdf"} & set(site.paths)


def test_domains_on_one_host_share_its_limits_and_not_their_passwords():
    with Site({"*": delayed(0.01, PDF), "/robots.txt": status(404)}) as site:
        domains = [
            Domain("a", site.url("/a/"), basic_auth=("u", "p")),
            Domain("b", site.url("/b/")),
        ]
        urls = [site.url(f"/{folder}/{n}.pdf") for n in range(6) for folder in "ab"]
        start = time.monotonic()
        visits = check(domains, urls, rate=40, connections=2)
    assert {visit.outcome for visit in visits} == {Outcome.DOCUMENT}
    assert site.paths.count("/robots.txt") == 1 and site.peak_connections <= 2
    assert site.log[-1].time - start >= (len(urls) - 1) / 40
    asked = [each for each in site.log if each.method == "HEAD"]
    assert all(("authorization" in each.headers) == each.path.startswith("/a/") for each in asked)


def test_the_address_guard_holds():
    with Site() as site, Site({"*": PDF}, address=other_loopback()) as inner:
        domain = Domain("site", site.url(), scope=(site.url(), inner.url()))
        (visit,) = check([domain], [inner.url("/a.pdf")])
    assert visit.outcome is Outcome.REFUSED and not inner.log


def test_many_hosts_are_checked_within_a_low_limit_of_open_files(quadrank):
    with Site({"*": delayed(0.05, PDF), "/robots.txt": status(404)}, host="uni.test") as site:
        urls = [f"http://h{n}.uni.test:{site.port}/{m}.pdf" for n in range(60) for m in range(4)]
        site.pages["/"] = "".join(f'<a href="{url}">file</a>' for url in urls)
        quadrank.configure(
            f'[crawl]\nresolve = ["*:{site.port}:127.0.0.1"]\n'
            f'[[domain]]\nroot = "{site.url()}"\nscope = ["*.uni.test:{site.port}"]'
        )
        quadrank("run")
        limited = ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh", *COMMAND]
        done = subprocess.run(
            [*limited, "audit", "--check-documents", "--json"],
            cwd=quadrank.folder,
            env=quadrank.environment,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert sum(each.method == "HEAD" for each in site.log) == len(urls)
    assert "open files" not in done.stdout


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_lack_of_descriptors_is_an_error_and_no_broken_link(monkeypatch, host):
    monkeypatch.setattr("crawler.fetch.FIRST_BACKOFF", 0.001)
    monkeypatch.setattr("crawler.checking.allow_many_open_files", lambda: None)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)

    async def starved(site):
        plan = Plan((Domain("site", site.url()),), CrawlSettings())
        await check_urls(plan, [site.url("/a.pdf")])  # loads what is imported lazily
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            await check_urls(plan, [site.url("/a.pdf")])
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    with Site({"*": PDF}, host=host) as site, pytest.raises(LocalShortage, match="ulimit -n"):
        asyncio.run(starved(site))
