"""The awkward cases that a crawler must handle: redirects, twins, broken links and the like."""

from collections.abc import Mapping
from html import escape

from quadrank.demo.website import Resource, Website, bullets, link, paragraph, section

_HTTP_REDIRECTS = (
    (301, "classes/", "courses/", "Class schedule"),
    (302, "latest", "news/", "What is new"),
    (303, "apply", "admissions/", "Apply now"),
    (307, "book", "facilities/", "Book a facility"),
    (308, "labs/", "research/", "Our laboratories"),
)
# The first is two clicks from the home page, so the last is six.
_HISTORY = (
    ("1960s", "Six teachers shared one office and a mechanical calculator."),
    ("1970s", "The first doctoral degree was awarded, for a thesis on knots."),
    ("1980s", "A terminal in the basement connected the department to a mainframe."),
    ("1990s", "The department moved into the Old Library and put up its first web page."),
    ("2000s", "A time capsule was buried under the sundial."),
)


def add_quirks(sites: Mapping[str, Website]) -> None:
    """`sites` are the written websites, by course code."""
    for site in sites.values():
        _add_dead_end(site)
    _add_http_redirects(sites["CS"])
    _add_page_redirects(sites["CHEM"], sites["PHYS"])
    _add_toggling_pair(sites["PHYS"])
    _add_twins(sites["BC"])
    _add_staff_area(sites["BIO"])
    _add_broken_links(sites["PSY"], sites["BIO"])
    _add_noindex_page(sites["CHEM"])
    _add_deep_history(sites["MATH"])
    _add_unlinked_page(sites["STAT"])
    for site in sites.values():
        if site.department.folder == "/":
            _add_robots_txt(site)


def _add_dead_end(site: Website) -> None:
    site.add_bare_page(
        "contact/directions.html",
        "Directions",
        paragraph(
            f"Take the campus bus to the Oval. The {site.department.building} is signposted."
        ),
    )
    site.extend_page("contact/", paragraph(link("directions.html", "Directions for printing")))


def _add_http_redirects(site: Website) -> None:
    for status, old, new, _ in _HTTP_REDIRECTS:
        site.add(old, Resource(status=status, headers=(("Location", site.path(new)),)))
    links = (site.link(old, label) for _, old, _, label in _HTTP_REDIRECTS)
    site.extend_page("", section("Quick links", bullets(links)))


def _add_page_redirects(site: Website, neighbour: Website) -> None:
    notice = paragraph("This page has moved. Your browser will take you there.")
    refresh = (("Refresh", f"0; url={site.path('facilities/')}"),)
    site.add_bare_page("instruments.html", "Instruments", notice, headers=refresh)
    meta = f'<meta http-equiv="refresh" content="2; url={site.path("courses/")}">\n'
    site.add_bare_page("timetable.html", "Timetable", notice, head_html=meta)
    script = f'<script>window.location = "{neighbour.url("facilities/")}";</script>\n'
    site.add_bare_page("shared-labs.html", "Shared laboratories", notice, head_html=script)
    links = (
        site.link("instruments.html", "Instruments"),
        site.link("timetable.html", "Timetable"),
        site.link("shared-labs.html", "Shared laboratories"),
    )
    site.extend_page("", section("Quick links", bullets(links)))


def _add_toggling_pair(site: Website) -> None:
    """Score that enters at one of the two swings between them from round to round."""
    site.add_bare_page(
        "exhibit/wave.html",
        "Light is a wave",
        paragraph("It bends around corners and makes stripes behind two slits."),
        paragraph(link("particle.html", "And yet it is a particle.")),
    )
    site.add_bare_page(
        "exhibit/particle.html",
        "Light is a particle",
        paragraph("It arrives one photon at a time, and each makes a single click."),
        paragraph(link("wave.html", "And yet it is a wave.")),
    )
    site.extend_page(
        "", section("Exhibit", paragraph(site.link("exhibit/wave.html", "What is light?")))
    )


def _add_twins(site: Website) -> None:
    twins = {"index.html": "Home page", "?view=print": "Home page for printing"}
    site.add("index.html", site.resources[site.path("")])
    site.extend_page("about/", bullets(site.link(path, label) for path, label in twins.items()))


def _add_staff_area(site: Website) -> None:
    site.add_page("staff/", "Staff area", paragraph("Minutes, room keys and the coffee rota."))
    site.extend_page("about/", paragraph(site.link("staff/", "Staff area")))


def _add_broken_links(site: Website, neighbour: Website) -> None:
    site.add("studies/2019.html", Resource(b"This study has ended.", 410))
    links = (
        site.link("studies/volunteer.html", "Volunteer for a study"),
        site.link("studies/2019.html", "The 2019 attention study"),
        link(neighbour.url("seminars/brain.html"), "Joint seminar on the brain"),
        link("https://www.example.org/", "Our professional society"),
    )
    site.extend_page("about/", section("Take part", bullets(links)))


def _add_noindex_page(site: Website) -> None:
    site.add_page(
        "admissions/draft.html",
        "Draft of next year's fees",
        paragraph("These figures are provisional, so search engines are asked not to list them."),
        head_html='<meta name="robots" content="noindex">\n',
    )
    site.extend_page("admissions/", paragraph(link("draft.html", "Next year's fees")))


def _add_deep_history(site: Website) -> None:
    previous = "about/"
    for decade, event in _HISTORY:
        path, title = f"about/history-{decade}.html", f"Our history: the {decade}"
        site.add_page(path, title, paragraph(event))
        site.extend_page(previous, paragraph(site.link(path, title)))
        previous = path


def _add_unlinked_page(site: Website) -> None:
    site.add_page(
        "alumni.html",
        "Alumni reunion",
        paragraph("Graduates of every year meet on the Oval in June."),
    )


def _add_robots_txt(site: Website) -> None:
    rules = f"User-agent: *\nDisallow: {site.path('staff/')}\n"
    if site.department.sitemap:
        rules += f"\nSitemap: {site.url('sitemap.xml')}\n"
        site.add("sitemap.xml", Resource(_sitemap(site).encode(), content_type="application/xml"))
    site.add("robots.txt", Resource(rules.encode(), content_type="text/plain"))


def _sitemap(site: Website) -> str:
    pages = [site.origin + path for path in site.resources if path.endswith(("/", ".html"))]
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
        + "".join(f"<url><loc>{escape(url)}</loc></url>\n" for url in sorted(pages))
        + "</urlset>\n"
    )
