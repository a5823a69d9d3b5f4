"""The ordinary pages of a department: courses, research, news, and the front pages.

Most links between departments start at the research groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from quadrank.demo.website import (
    UNIVERSITY,
    Topic,
    Website,
    bullets,
    link,
    paragraph,
    section,
    slug,
    title_case,
)

# The hundreds of a course's number, the form of its title, and who it is for.
_LEVELS = (
    (
        1,
        "Introduction to {}",
        "It assumes no earlier study and is open to every first-year student.",
    ),
    (4, "{}", "It is meant for students in their last two years, and ends with a team project."),
    (6, "Advanced {}", "Graduate students read recent papers and present work of their own."),
)
_FIRST_NUMBER = 55
_NUMBER_STEP = 5
_FORMATS = (
    "There are two lectures and one practical session a week.",
    "The class meets three times a week, with problem solving in small groups on Fridays.",
    "Short recorded lectures prepare for a weekly workshop.",
    "An evening seminar alternates with supervised time in the laboratory.",
)
_ASSESSMENTS = (
    "Weekly exercises count for half of the grade, and a final exam for the rest.",
    "The grade rests on three assignments and an oral presentation.",
    "There is no exam: students keep a notebook and hand in a written report.",
    "Two midterm tests and a poster make up the grade.",
)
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
_STORIES_PER_PAGE = 10
_NEWEST = date(2025, 5, 30)
_STORIES = (
    (
        "New grant for research on {}",
        "A five-year grant will pay for new equipment and three doctoral students.",
        "“We can now try the risky ideas,” said the group's leader.",
    ),
    (
        "Student wins thesis prize in {}",
        "This year's thesis prize goes to a student who began as a summer intern.",
        "The jury praised the clear writing, and that every result can be reproduced.",
    ),
    (
        "Public lecture on {} fills the hall",
        "Some three hundred visitors came to an evening of talks and demonstrations.",
        "Questions went on for an hour, and continued over crème brûlée in the café.",
    ),
    (
        "Summer school on {} opens",
        "Forty students from twelve countries will spend two weeks on campus.",
        "Mornings are for lectures and afternoons for projects. Scholarships cover travel.",
    ),
)
_FEATURED = 3


@dataclass(frozen=True)
class Course:
    code: str
    title: str
    audience: str

    @property
    def label(self) -> str:
        return f"{self.code}: {self.title}"

    @property
    def path(self) -> str:
        return f"courses/{self.code.lower()}.html"


def courses_on(site: Website, topic: Topic) -> list[Course]:
    """From the first year up."""
    number = _FIRST_NUMBER + _NUMBER_STEP * site.department.topics.index(topic)
    return [
        Course(f"{site.department.code}-{level}{number}", form.format(title_case(topic.name)), who)
        for level, form, who in _LEVELS
    ]


def write_courses(site: Website) -> None:
    catalogue = []
    for topic in site.department.topics:
        courses = courses_on(site, topic)
        for position, course in enumerate(courses):
            _write_course(site, topic, course, courses[position - 1] if position else None)
        links = (link(course.path.removeprefix("courses/"), course.label) for course in courses)
        catalogue.append(section(title_case(topic.name), bullets(links)))
    site.add_page(
        "courses/",
        "Course catalogue",
        paragraph("Each subject has a first-year course, a senior course and a graduate seminar."),
        *catalogue,
    )


def _write_course(site: Website, topic: Topic, course: Course, before: Course | None) -> None:
    random = site.random
    group = link(f"../research/{slug(topic.name)}/", f"{topic.name} group")
    details = [
        f"{random.choice((3, 3, 4))} credits, every {random.choice(('autumn', 'spring'))}",
        f"Room {random.randrange(101, 340)}, {site.department.building}",
        f"Prerequisite: {site.link(before.path, before.label) if before else 'none'}",
    ]
    if random.random() < 0.4:
        syllabus = f"courses/{course.code.lower()}-syllabus.pdf"
        site.add_pdf(syllabus, "Syllabus", course.label)
        details.append(site.link(syllabus, f"{course.code} syllabus (PDF)"))
    site.add_page(
        course.path,
        course.label,
        paragraph(f"This course on {topic.name} asks {topic.question}.", course.audience),
        section("Teaching", paragraph(random.choice(_FORMATS), f"Teachers come from the {group}.")),
        section("Assessment", paragraph(random.choice(_ASSESSMENTS))),
        section("At a glance", bullets(details)),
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


def write_news(site: Website) -> list[str]:
    """Returns a dated link to each story, the newest first."""
    random = site.random
    candidates = [(topic, story) for topic in site.department.topics for story in _STORIES]
    day = _NEWEST
    links = []
    for topic, (form, lead, ending) in random.sample(candidates, random.randint(14, 30)):
        day -= timedelta(days=random.randint(5, 30))
        headline = form.format(topic.name)
        path = f"news/{day.year}/{slug(headline)}.html"
        group = site.link(group_path(topic), group_title(topic))
        site.add_page(
            path,
            headline,
            paragraph(f"<time>{day}</time>"),
            paragraph(lead, ending),
            section("Background", paragraph(f"The {group} asks {topic.question}.")),
        )
        links.append(f"{site.link(path, headline)} <time>{day}</time>")

    for number, start in enumerate(range(0, len(links), _STORIES_PER_PAGE), 1):
        end = start + _STORIES_PER_PAGE
        older = site.link(f"news/page-{number + 1}.html", "Older news") if end < len(links) else ""
        path, title = (
            (f"news/page-{number}.html", f"News, page {number}") if start else ("news/", "News")
        )
        site.add_page(path, title, bullets(links[start:end]), paragraph(older))
    return links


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
