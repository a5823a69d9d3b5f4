"""A department's research groups and facilities. Most links between departments start here."""

from collections.abc import Sequence

from quadrank.demo.courses import courses_on
from quadrank.demo.departments import Topic
from quadrank.demo.markup import bullets, link, paragraph, section, slug, title_case
from quadrank.demo.website import Website

_MOST_PARTNERS = 4
_METHODS = (
    "Its members pair careful measurement with simple models, and publish their data openly.",
    "The work mixes theory, experiment and a good deal of programming.",
    "Visitors from industry and other universities join for a term at a time.",
    "Undergraduates take part in every project, often from their second year.",
)
_OPENINGS = (
    "There is a funded place for a doctoral student next autumn.",
    "The group is looking for a postdoctoral fellow.",
    "Summer internships are announced in February.",
)
_ACCESS = (
    "New users take a half-day safety course, after which they can book online.",
    "It is open on weekdays from nine to five, and to school classes by appointment.",
    "A technician helps to plan each visit. Student projects are free of charge.",
)


def group_path(topic: Topic) -> str:
    return f"research/{slug(topic.name)}/"


def group_title(topic: Topic) -> str:
    return f"{title_case(topic.name)} Group"


def write_research(site: Website, campus: Sequence[Website]) -> None:
    department = site.department
    users: dict[str, list[Topic]] = {facility: [] for facility in department.facilities}
    for position, topic in enumerate(department.topics):
        facility = department.facilities[position % len(department.facilities)]
        users[facility].append(topic)
        _write_group(site, topic, facility, campus)
    groups = (
        f"The {site.link(group_path(topic), group_title(topic))} asks {topic.question}."
        for topic in department.topics
    )
    site.add_page("research/", "Research groups", bullets(groups))

    for facility, topics in users.items():
        site.add_page(
            _facility_path(facility),
            facility,
            paragraph(f"The {facility} serves teaching and research across the university."),
            section("Access", paragraph(site.random.choice(_ACCESS))),
            section(
                "Who works here", bullets(site.link(group_path(t), group_title(t)) for t in topics)
            ),
        )
    links = (site.link(_facility_path(facility), facility) for facility in users)
    site.add_page(
        "facilities/", "Facilities", paragraph("All are open to visitors."), bullets(links)
    )


def _write_group(site: Website, topic: Topic, facility: str, campus: Sequence[Website]) -> None:
    random = site.random
    kindred = [
        f"{link(other.url(group_path(theirs)), group_title(theirs))}, {other.department.name}"
        for other in campus
        for theirs in other.department.topics
        if other is not site and theirs.theme == topic.theme
    ]
    partners = random.sample(kindred, min(len(kindred), random.randint(1, _MOST_PARTNERS)))
    path = group_path(topic)
    site.add_page(
        path,
        group_title(topic),
        paragraph(
            f"The {topic.name} group asks {topic.question}.",
            random.choice(_METHODS),
            f"It makes daily use of the {site.link(_facility_path(facility), facility)}.",
        ),
        section(
            "People",
            paragraph(
                f"A professor leads {random.randint(2, 4)} research fellows and",
                f"{random.randint(3, 9)} graduate students.",
                random.choice(_OPENINGS),
                f"See our {link('publications.html', 'publications')}.",
            ),
        ),
        section("Partners on campus", bullets(partners)),
        section("Courses", bullets(site.link(c.path, c.label) for c in courses_on(site, topic))),
    )

    papers = []
    for kind in random.sample(("A Survey of", "Open Problems in", "New Methods in"), 2):
        title = f"{kind} {title_case(topic.name)}"
        site.add_pdf(f"{path}{slug(title)}.pdf", title)
        papers.append(f"{link(f'{slug(title)}.pdf', title)} (PDF, {random.randint(2018, 2024)})")
    site.add_page(
        f"{path}publications.html",
        f"Publications on {topic.name}",
        paragraph(f"Reports of the {link('./', group_title(topic))}, free to read."),
        bullets(papers),
    )


def _facility_path(facility: str) -> str:
    return f"facilities/{slug(facility)}.html"
