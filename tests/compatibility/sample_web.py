"""Two small websites with one of everything that Quadrank stores or reports.

Recordings of releases were made from these very pages, so leave them as they are.
"""

import random
from contextlib import contextmanager

from tests.support.webserver import Response, Site, plain, redirect, status

TOPICS = ("amber", "basalt", "cobalt", "dune", "ember", "fjord", "garnet", "heath")
WORDS = (*TOPICS, "of", "the", "café", "straße", "東京", "C++", "2026", "lab", "libraries")


def page(title, text, links, head=""):
    anchors = "".join(f'<li><a href="{href}">{label}</a>' for href, label in links)
    return (
        f"<meta charset=utf-8><title>{title}</title>{head}<h1>{title}</h1><p>{text}</p>"
        f'<ul>{anchors}</ul><footer>Campus of the heath <a href="/">Home</a> '
        '<a href="/contact">Contact</a></footer>'
    )


def articles(name, count, other):
    """Groups of five pages that link to each other, and more often to the first pages."""
    rng, pages = random.Random(name), {}
    for n in range(count):
        group = range(n - n % 5, n - n % 5 + 5)
        targets = [*group, *(int(count * rng.random() ** 3) for _ in range(rng.randrange(3)))]
        links = [(f"/g{t // 5}/p{t}", rng.choice(TOPICS)) for t in targets]
        links += [(other.url(f"/g0/p{n % 5}"), f"{name} friend")] * (n % 4 == 0)
        text = " ".join([f"theme{'abcdefghij'[n // 5]}", *rng.choices(WORDS, k=rng.randrange(40))])
        pages[f"/g{n // 5}/p{n}"] = page(f"{rng.choice(TOPICS).title()} {name}", text, links)
    return pages


def oddities(outside):
    copy = page("Copy", "amber twice", [])
    return {
        "/moved": redirect("/moved-again", 301),
        "/moved-again": '<meta http-equiv=refresh content="0; url=/g0/p1">',
        "/loop": redirect("/loop-back"),
        "/loop-back": redirect("/loop"),
        "/twin": copy,
        "/twin?again": copy,
        "/copy": copy,
        "/untitled": "<p>amber without a title or a link",
        "/unlisted": page("Unlisted", "amber", [], "<meta name=robots content=noindex>"),
        "/described": page("Dune", "dune ember", [], '<meta name=description content="On amber">'),
        "/private/page": "never fetched",
        "/report.pdf": plain("%PDF", "application/pdf"),
        "/download": plain("%PDF", "application/pdf"),
        "/picture": plain("GIF89a", "image/gif"),
        "/failing": status(500),
        "/gone": status(404),
        "/away": redirect(outside.url()),
    }


def fill(arts, science, outside):
    odd = oddities(outside)
    arts.pages |= articles("arts", 40, science) | odd
    science.pages |= articles("science", 20, arts)
    for site in (arts, science):
        firsts = [path for path in site.pages if path in odd or path.endswith(("0", "5"))]
        site.pages["/"] = page("Welcome", "amber", [(path, "more") for path in firsts])
    sitemap = f"<urlset><url><loc>{arts.url('/orphan')}</loc></url></urlset>"
    arts.pages |= {
        "/robots.txt": plain(f"User-agent: *\nDisallow: /private/\nSitemap: {arts.url('/map')}"),
        "/map": Response(sitemap, content_type="application/xml"),
        "/orphan": page("Orphan", "cobalt", []),
    }


def revise(arts):
    """One page changes, one goes, one comes and one moves."""
    pages = arts.pages
    pages["/g1/p6"] = page("Revised", "amber revised", [("/new", "news"), ("/g7/p39", "last")])
    pages["/new"] = page("New", "basalt novelty", [])
    pages["/g2/renamed"], pages["/g2/p12"] = pages["/g2/p12"], redirect("/g2/renamed", 301)
    del pages["/g3/p17"]


@contextmanager
def sample_web(ports=(0, 0, 0)):
    """Yields the two sites. The third port is that of a site which is out of scope."""
    with (
        Site(port=ports[0]) as arts,
        Site(port=ports[1]) as science,
        Site(port=ports[2]) as outside,
    ):
        fill(arts, science, outside)
        yield arts, science
