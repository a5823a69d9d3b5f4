"""A department's news: stories, and a list of them over several pages."""

from datetime import date, timedelta

from quadrank.demo.markup import bullets, paragraph, section, slug
from quadrank.demo.research import group_path, group_title
from quadrank.demo.website import Website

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
