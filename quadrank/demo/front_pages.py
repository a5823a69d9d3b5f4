"""The pages that every department has: home, about, admissions and contact."""

from collections.abc import Sequence

from quadrank.demo.markup import bullets, link, paragraph, section
from quadrank.demo.research import group_path, group_title
from quadrank.demo.website import UNIVERSITY, Website

_FEATURED = 3


def write_front_pages(site: Website, campus: Sequence[Website], news: Sequence[str]) -> None:
    department, random = site.department, site.random
    subject = department.name.lower()
    featured = department.topics[:_FEATURED]
    others = [other for other in campus if other is not site]
    site.add_page(
        "",
        f"{department.name} at {UNIVERSITY}",
        paragraph(
            f"Welcome. We teach {subject} to {random.randrange(300, 900, 10)} students, and ask",
            f"{featured[0].question}.",
            f"Find out {site.link('admissions/', 'how to apply')}.",
        ),
        section("Research", bullets(site.link(group_path(t), group_title(t)) for t in featured)),
        section("Latest news", bullets(news[:_FEATURED])),
    )
    site.add_page(
        "about/",
        "About the department",
        paragraph(
            f"The department was founded in {random.randint(1890, 1960)} and now has",
            f"{random.randint(18, 45)} faculty members. Its home is the {department.building}.",
        ),
        section(
            "Joint degrees",
            paragraph("Students can combine their major with any of these subjects."),
            bullets(link(o.url(""), o.department.name) for o in random.sample(others, 4)),
        ),
    )
    site.add_pdf("admissions/handbook.pdf", "Student handbook")
    site.add_page(
        "admissions/",
        "Admissions",
        paragraph(f"We offer bachelor's, master's and doctoral degrees in {subject}."),
        section(
            "How to apply",
            paragraph(
                "Send a transcript and a short statement by 15 January. Every doctoral student",
                "receives a scholarship that covers tuition. The rules are in the",
                site.link("admissions/handbook.pdf", "student handbook (PDF)") + ".",
            ),
        ),
    )
    site.add_page(
        "contact/",
        "Contact",
        paragraph(
            f"The front office is on the ground floor of the {department.building}, and is open",
            f"on weekdays from eight to four. Write to {department.code.lower()}@example.edu.",
        ),
    )
