"""Endless sites end, and large ones are left whole."""

from collections import deque
from datetime import date, timedelta
from itertools import product

import pytest

from crawler.traps import Traps

LIMIT = 100
DAY = date(2024, 5, 12)
FACETS = list(product(["colour", "size", "brand", "shape", "price", "sort"], "abcdef"))


def explore(start, links):
    """Breadth first, with no limit on depth. Returns how many were admitted, and the patterns."""
    traps, waiting, seen, admitted, patterns = Traps(LIMIT, 2024), deque([start]), {start}, 0, set()
    while waiting:
        state = waiting.popleft()
        path, neighbours = links(state)
        if pattern := traps.trap_of(f"http://uni.test{path}"):
            patterns.add(pattern)
            continue
        admitted += 1
        assert admitted < 20_000
        waiting.extend(each for each in neighbours if each not in seen)
        seen.update(neighbours)
    return admitted, patterns


@pytest.mark.parametrize(
    ("spelling", "shape"),
    [
        ("/calendar/%Y/%m/%d/", "/calendar/{date}/"),
        ("/calendar/{0.year}/{0.month}/{0.day}", "/calendar/{date}"),
        ("/events?date=%Y-%m-%d&view=day", "/events?date={date}&view=day"),
        ("/cal.php?y=%Y&m=%m&d=%d", "/cal.php?y={date}&m={date}&d={date}"),
        ("/webcalendar/day.php?at=%Y%m%d", "/webcalendar/day.php?at={date}"),
        ("/kalender/%d.%m.%Y", "/kalender/{date}"),
        ("/scheduler?at={1}", "/scheduler?at={date}"),
    ],
)
def test_calendars_end(spelling, shape):
    def links(n):
        day = DAY + timedelta(n)
        return day.strftime(spelling).format(day, 1_700_000_000 + n * 86400), [n - 1, n + 1]

    assert explore(0, links) == (LIMIT, {f"calendar: uni.test{shape}"})


@pytest.mark.parametrize("spelling", ["/rooms/{}-{:02}", "/x.cgi?year={}&month={}"])
def test_a_calendar_by_another_name_ends_beyond_the_plausible_years(spelling):
    admitted, (pattern,) = explore(
        2024 * 12, lambda n: (spelling.format(n // 12, n % 12 + 1), [n - 1, n + 1])
    )
    assert admitted == (2026 - 1850) * 12 + LIMIT
    assert pattern.startswith("calendar: ")


@pytest.mark.parametrize(
    "spell",
    [
        lambda chosen: "&".join(f"{name}={value}" for name, value in chosen),
        lambda chosen: "&".join(f"{name}={value}" for name, value in sorted(dict(chosen).items())),
        lambda chosen: "f=" + ",".join(name + value for name, value in chosen),
        lambda chosen: "&".join(f"f[{n}]={a}:{b}" for n, (a, b) in enumerate(chosen[:6])),
    ],
)
def test_facets_end(spell):
    def links(chosen):
        more = [(*chosen, facet) for facet in FACETS[::2] if facet[0] not in dict(chosen)]
        return f"/shop?{spell(chosen)}", more

    admitted, patterns = explore((), links)
    assert admitted < 1500
    assert patterns == {"combinations of parameters: uni.test/shop?..."}


@pytest.mark.parametrize("spelling", ["{0}/{0}{1}/", "{0}-{1}/"])
@pytest.mark.slow
def test_facets_in_the_path_end(spelling):
    def links(chosen):
        more = [(*chosen, facet) for facet in FACETS if facet[0] not in dict(chosen)]
        return "/shop/" + "".join(spelling.format(*facet) for facet in chosen), more

    admitted, patterns = explore((), links)
    assert admitted < 10_000  # of some 40 million
    assert patterns == {"the same folders in ever new orders: uni.test/shop/..."}


@pytest.mark.parametrize(
    ("start", "links", "pattern"),
    [
        ("/d/", lambda path: [path + "more/"], "repeating path: uni.test/d/more/more/..."),
        ("/d/", lambda path: [path + "a/b/"], "repeating path: uni.test/d/a/b/a/b/..."),
        ("/d/", lambda path: [f"{path}{len(path)}/"], "ever-deeper path: uni.test/d/..."),
        ("/d/", lambda path: [f"{path}{n}/" for n in "abcde"], "the same folders in ever new"),
        ("/d/", lambda path: [f"{path}{n}/" for n in "12"], "the same folders in ever new"),
        ("/in", lambda path: [f"/in?back={path}"], "a query that nests inside itself"),
        ("/p?a=1", lambda path: [path + "&a=1"], "combinations of parameters"),
    ],
)
def test_growing_urls_end(start, links, pattern):
    admitted, patterns = explore(start, lambda path: (path, links(path)))
    assert admitted < 5000
    assert any(each.startswith(pattern) for each in patterns)


def days(count):
    return (DAY - timedelta(n) for n in range(count))


LARGE_SITES = {
    "numbered": (f"/p/{n}.html" for n in range(20_000)),
    "articles": (f"/index.php?option=x&view=article&id={n}" for n in range(10_000)),
    "articles in menus": (
        f"/index.php?view={view}&id={n}&catid={n % 40}&lang={lang}"
        for n, view, lang in product(range(1000), ["article", "print"], ["en", "de", "fr"])
    ),
    "news": (f"/{day:%Y/%m/%d}/story-{n}" for n, day in enumerate(days(5000))),
    "daily": (f"/comic/{day}.html" for day in days(5000)),
    "events": (f"/events/{day:%Y/%m/%d}/talk-{n}" for n, day in enumerate(days(3000))),
    "event ids": (f"/calendar/event.php?id={n}" for n in range(3000)),
    "event ids like months": (f"/calendar/show?eventID={n}" for n in range(201_000, 204_000)),
    "long event ids": (f"/events/{n}" for n in range(4_100_000_000, 4_100_003_000)),
    "paginated": (f"/news?page={n}&sort={by}" for n, by in product(range(2000), ["new", "old"])),
    "catalogue": (
        f"/course?term={term}&subject=s{subject}&number={number}"
        for term, subject, number in product(range(8), range(30), range(25))
    ),
    "dictionaries": (f"/translate/l{a}/l{b}/" for a, b in product(range(50), repeat=2)),
    "old and new layout": (
        path
        for n in range(2000)
        for path in (f"/en/docs/v1/page{n}", f"/docs/v1/en/page{n}", "/en/docs/v1/", "/docs/v1/en/")
        if n == 0 or "page" in path
    ),
    "old newspaper": (f"/paper/{day.replace(day=1, year=1887)}/{day:%j}" for day in days(365)),
    "threads": (f"/thread/{n}/{page}" for n, page in product(range(1000, 3000), range(1, 4))),
    "chapters": (f"/read?book={b}&chapter={c}" for b, c in product(range(66), range(100))),
    "api": (f"/api/org/lib/lib/core/lib/m{n % 50}/lib/C{n}/index.html" for n in range(5000)),
    "manuals": (
        f"/docs/{lang}/v{version}/ref/models/page{n}/"
        for lang, version, n in product(["en", "de", "fr"], range(20), range(100))
    ),
    "hashed": ("/store/" + "/".join(f"{n:06}") + f"/item{n}" for n in range(3000)),
    "digit tree": ("/ebooks/" + "/".join(f"{n:05}") + "/" for n in range(5000)),
}


@pytest.mark.parametrize("site", LARGE_SITES)
def test_large_sites_are_left_whole(site):
    traps = Traps(LIMIT, 2024)
    assert {traps.trap_of(f"http://uni.test{path}") for path in LARGE_SITES[site]} == {None}


def test_a_limit_of_zero_admits_everything():
    assert Traps(0).trap_of("http://uni.test" + "/a" * 100) is None
