"""One served campus for all tests that only read from it."""

import json
from html import escape

import pytest

from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Site

LECTURES = 24


class Campus:
    markup = "<img src=x onerror=\"document.title='run'\"></title><script>alert(1)</script>"
    password = "sesame"

    def __init__(self, quadrank, arts, science):
        self.quadrank, self.arts, self.science = quadrank, arts, science
        self.server = None

    def configure(self, search=""):
        root = self.science.url().replace("//", f"//reader:{self.password}@")
        self.quadrank.configure(
            f'[[domain]]\nname = "Arts & Letters"\nroot = "{self.arts.url()}"\n'
            f'[[domain]]\nname = "Science"\nroot = "{root}"\n'
            f"[search]\ndeadline = 60\n{search}"
        )

    def apply(self, search="", name="Changed"):
        """Edit the config, and wait until the server shows its `name`."""
        self.configure(f"name = {json.dumps(name)}\n{search}")
        eventually(lambda: f"<title>{escape(name)}</title>" in self.server.get("/").text)


def arts_pages():
    """Each lecture links to those before it, so the first ones have the best scores."""

    def links(count):
        return "".join(f"<a href=/lecture/{n}></a>" for n in range(count))

    pages = {
        f"/lecture/{n}": f"<title>Evening {n}</title><p>Lecture number {n}.</p>{links(n)}"
        for n in range(LECTURES)
    }
    pages["/markup"] = f"<title>{escape(Campus.markup)}</title><p>Oddity {escape(Campus.markup)}"
    pages["/caf%C3%A9"] = f"<title>Café</title><p>🍰 Café {'m' * 60}"
    others = "<a href=/markup></a><a href=/caf%C3%A9></a><a href=/map.pdf></a>"
    pages["/"] = f"<title>Arts</title><p>Campus</p>{links(LECTURES)}{others}"
    return pages


SCIENCE_PAGES = {
    "/": "<title>Science</title><p>Campus lecture in the laboratory</p><a href=/hall></a>",
    "/hall": "<title>Lecture</title><h1>Lecture</h1><p>The lectern, and a lecture</p>",
}


@pytest.fixture(scope="session")
def served_campus(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("web"))
    with Site(arts_pages()) as arts, Site(SCIENCE_PAGES) as science:
        campus = Campus(quadrank, arts, science)
        campus.configure()
        options = ("--serve", "-c", "quadrank.toml", "--workers", 1)
        with quadrank.serving(*options, command="run") as campus.server:
            yield campus
            assert "Traceback" not in campus.server.process.output


@pytest.fixture
def server(served_campus):
    return served_campus.server


@pytest.fixture
def changing_campus(served_campus):
    """For a test that edits the config."""
    yield served_campus
    served_campus.apply(name="Quadrank")
