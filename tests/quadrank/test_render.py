"""A site that scripts build, through the commands."""

import psutil
import pytest

from tests.support.browser import needs_chromium
from tests.support.cli import eventually
from tests.support.webserver import Site, plain

pytestmark = pytest.mark.slow

SHELL = "<title>Staff</title><div id=root></div><script src=/app.js></script>"
APP = "fetch('/staff').then(r => r.text()).then(html => root.innerHTML = html)"


def configure(quadrank, site, crawl="", render="true"):
    quadrank.configure(f'[crawl]\n{crawl}\n[[domain]]\nroot = "{site.url()}"\nrender = {render}\n')


@needs_chromium
def test_an_empty_page_is_reported_then_rendered_and_rendered_again(quadrank):
    pages = {"/": SHELL, "/app.js": plain(APP, "text/javascript"), "/ann": "Payroll"}
    with Site(pages | {"/staff": "<a href=/ann>Kowalczyk</a>"}) as site:
        configure(quadrank, site, render="false")
        quadrank("run")
        assert "set render = true" in quadrank("why", site.url()).stdout
        assert quadrank.json("audit")["domains"][0]["needs_javascript"] == [site.url()]
        assert "/app.js" not in site.paths

        configure(quadrank, site)
        quadrank("run")
        assert quadrank.json("why", site.url())["reason"] == ""
        assert quadrank.json("search", "payroll")["total"] == 1

        site.pages["/staff"] = "Oyelaran"
        quadrank("run", "--force")
        assert [each["url"] for each in quadrank.json("search", "oyelaran")["results"]] == [
            site.url()
        ]


@needs_chromium
@pytest.mark.parametrize(
    ("crawl", "path", "error"),
    [
        ("", "/nowhere", "render = true needs Chromium, and none is on the PATH"),
        ('browser = "/no/chromium"', None, "browser names /no/chromium, which is no program"),
        ('browser = "false"', None, "/false did not start"),
    ],
)
def test_a_missing_browser_is_one_clear_error(quadrank, crawl, path, error):
    quadrank.environment["PATH"] = path or quadrank.environment["PATH"]
    with Site({"/": SHELL}) as site:
        configure(quadrank, site, crawl)
        assert quadrank("run", status=2).stderr.count(error) == 1
        assert not site.paths or "start" in error


@needs_chromium
@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_no_browser_outlives_an_ended_crawl(quadrank, ending):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    with Site({"/": SHELL, "/app.js": plain("for (;;);", "text/javascript")}) as site:
        configure(quadrank, site)
        with quadrank.start("crawl") as crawl:
            eventually(lambda: "/app.js" in site.paths)
            started = psutil.Process(crawl.pid).children(recursive=True)
            assert any("chrom" in each.name() for each in started if not is_gone(each))
            getattr(crawl, ending)()
            eventually(lambda: all(map(is_gone, started)), seconds=60)
