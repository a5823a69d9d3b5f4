"""Two departments with one of every fault, crawled before and after a redesign."""

from types import SimpleNamespace

import pytest

from tests.support.cli import Quadrank
from tests.support.webserver import Site, plain, redirect, status

HOSTILE_TITLE = '=HYPERLINK("x") <script>alert(1)</script>'
MOONS = ("io", "europa", "ganymede", "callisto")


def page(title, *links, text=""):
    """A link is an address, or an address and its words."""
    pairs = (link if isinstance(link, tuple) else (link, "link") for link in links)
    anchors = " ".join(f'<a href="{url}">{words}</a>' for url, words in pairs)
    return f"<title>{title}</title><p>{text}</p><p>{anchors}</p>"


def sitemap(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return plain(f'<urlset xmlns="{namespace}">{entries}</urlset>', "application/xml")


def astronomy(library):
    menu = ("/", "Home"), ("/events", "Events")
    pages = {
        f"/moons/{moon}": page(
            moon, *menu, *(f"/moons/{other}" for other in MOONS), text=f"{moon} orbits jupiter"
        )
        for moon in MOONS
    }
    links = "/moons/io", "/hostile", "/untitled", "/copy", "/copy2", "/old", "/loop", "/draft"
    documents = "/map.pdf", "/lost.pdf", "/private/pay.pdf"
    elsewhere = (library.url("/"), "Library"), (library.url("/index.html"), "Books, maps")
    return pages | {
        "/": page("Astronomy", *menu, *links, *documents, *elsewhere, library.url("/closed")),
        "/hostile": page(HOSTILE_TITLE.replace("<", "&lt;"), ("/", "@home"), "/events"),
        "/untitled": "<p>No title, and no way on.",
        "/copy": page("Copy", *menu),
        "/copy2": page("Copy", *menu),
        "/draft": page("Draft", *menu),
        "/old": redirect(library.url("/older")),
        "/loop": redirect("/loop"),
        "/map.pdf": plain("%PDF", "application/pdf"),
        "/sitemap.xml": lambda request: sitemap(f"http://{request.headers['host']}/orphan"),
        "/orphan": page("Orphan", *menu),
    }


@pytest.fixture(scope="session")
def college(tmp_path_factory):
    """Snapshot `before` is as above. In the published one a page is new, one gone and one moved."""
    quadrank = Quadrank(tmp_path_factory.mktemp("college"))
    with Site() as sky, Site() as library:
        sky.pages.update(astronomy(library))
        home = page("Library", (sky.url("/"), "Stars"), "/shelves")
        library.pages.update({"/": home, "/index.html": home, "/closed": status(410)})
        library.pages.update({"/older": redirect("/shelves"), "/shelves": page("Shelves", "/")})
        quadrank.configure(
            f'[[domain]]\nname = "sky"\nroot = "{sky.url()}"\nsitemaps = true\n'
            f'[[domain]]\nname = "library"\nroot = "{library.url()}"\nshards = 2\n'
        )
        quadrank("run", "--label", "before", "--workers", 1)
        del sky.pages["/draft"]
        library.pages["/shelves"] = redirect("/stacks", 301)
        library.pages["/stacks"] = page("Shelves", "/", "/maps")
        library.pages["/maps"] = page("Maps", "/")
        quadrank("run", "--workers", 1)
        sky.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /private/")
        yield SimpleNamespace(quadrank=quadrank, sky=sky, library=library)
