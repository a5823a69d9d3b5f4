"""A department's courses: their catalogue, a page each, and syllabuses."""

from dataclasses import dataclass

from quadrank.demo.departments import Topic
from quadrank.demo.markup import bullets, link, paragraph, section, slug, title_case
from quadrank.demo.website import Website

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
