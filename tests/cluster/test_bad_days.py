"""Recrawls of sites that answer, but not with their content. Each site has one kind of trouble."""

import random
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.cli import Quadrank
from tests.support.webserver import Response, Site, plain, redirect, status

pytestmark = pytest.mark.slow

SIZE = 12
MENUS = "<nav>Home, admissions, research, people and news</nav>{}<footer>Privacy notice</footer>"
VOCABULARY = [a + b + c for a in "bdklmnrst" for b in "aeiou" for c in ("la", "mo", "ri")]


def prose(seed):
    return " ".join(random.Random(str(seed)).choices(VOCABULARY, k=60))


def page(n, body, layout=MENUS):
    return f"<title>Topic {n}</title>" + layout.format(f"<h1>Topic {n}</h1><p>{body}</p>")


def department(word, size=SIZE):
    inner = {f"/{n}": page(n, f"{word} {prose(n)}") for n in range(1, size)}
    return {"/": "Welcome" + "".join(f' <a href="{path}">go</a>' for path in inner), **inner}


def bot_check(request):
    return f"<title>Just a moment</title>Checking your browser for {request.path}, {uuid.uuid4()}"


# What the inner page `n` turns into.
REJECTED = {
    "maintenance": lambda n, old: "<title>Maintenance</title>We will be back soon",
    "botcheck": lambda n, old: bot_check,
    "dberror": lambda n, old: page(n, "Error establishing a database connection"),
    "noindex": lambda n, old: '<meta name="robots" content="noindex">' + old,
}
FAILED = {
    f"status{code}": lambda n, old, code=code: Response("<p>Solve this challenge", code)
    for code in (202, 206, 421)
}
ACCEPTED = {
    "redesign": lambda n, old: page(n, prose(n), "<header>New look</header><main>{}</main>"),
    "rewrite": lambda n, old: page(n, prose(-n)),
}


@pytest.fixture(scope="module", params=["classic", "site"])
def recrawl(request, tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("bad-days"))
    changes = REJECTED | FAILED | ACCEPTED
    with ExitStack() as stack:
        names = [*changes, "challenge", "diverted", "moved", "outage", "newhome"]
        sites = {name: stack.enter_context(Site(department(name))) for name in names}
        outage, new_home = sites.pop("outage"), sites.pop("newhome")
        sites["challenge"].pages["/robots.txt"] = plain("User-agent: *\nDisallow: /1$")
        quadrank.configure(
            f'preset = "{request.param}"\n[crawl]\nretries = 0\n'
            + "".join(f'[[domain]]\nname = "{n}"\nroot = "{s.url()}"\n' for n, s in sites.items())
        )
        quadrank("run", "--workers", 1)
        for name, change in changes.items():
            pages = sites[name].pages
            pages |= {f"/{n}": change(n, pages[f"/{n}"]) for n in range(1, SIZE)}
        sites["challenge"].pages["/robots.txt"] = Response("<p>Solve this challenge", 202)
        sites["diverted"].pages["/"] = redirect(outage.url(), 307)
        sites["moved"].pages["/"] = redirect(new_home.url(), 301)
        run = SimpleNamespace(sites=sites, outage=outage)
        run.domains = {d["name"]: d for d in quadrank.json("run", status=3)["domains"]}
        with quadrank.serving() as server:
            run.found = {
                name: server.json("/search", q=name, match="exact")["total"] for name in names
            }
        run.forced = {d["name"]: d for d in quadrank.json("run", "--force", status=3)["domains"]}
        run.after = {d["name"]: d for d in quadrank.json("run", status=3)["domains"]}
    return run


@pytest.mark.parametrize("name", REJECTED)
def test_a_recrawl_in_which_little_can_be_found_needs_force(recrawl, name):
    assert (recrawl.domains[name]["state"], recrawl.found[name]) == ("stale", SIZE - 1)
    assert "--force" in recrawl.domains[name]["notes"][0]
    assert recrawl.forced[name]["state"] == recrawl.after[name]["state"] == "fresh"


@pytest.mark.parametrize("name", FAILED)
def test_an_answer_that_is_not_the_page_leaves_the_last_good_version(recrawl, name):
    assert (recrawl.domains[name]["state"], recrawl.found[name]) == ("stale", SIZE - 1)


@pytest.mark.parametrize("name", ACCEPTED)
def test_an_honest_change_of_every_page_is_accepted(recrawl, name):
    assert (recrawl.domains[name]["state"], recrawl.found[name]) == ("fresh", 0)


def test_a_challenge_for_robots_txt_does_not_drop_its_rules(recrawl):
    assert (recrawl.domains["challenge"]["state"], recrawl.found["challenge"]) == (
        "stale",
        SIZE - 2,
    )
    assert "/1" not in recrawl.sites["challenge"].paths


def test_only_a_permanent_redirect_moves_a_domain_that_has_pages(recrawl):
    diverted, found = recrawl.domains["diverted"], recrawl.found
    assert (diverted["state"], diverted["moved_to"]) == ("stale", "")
    assert (found["diverted"], found["outage"], found["newhome"]) == (SIZE - 1, 0, SIZE - 1)
    for later in (recrawl.forced["diverted"], recrawl.after["diverted"]):
        assert (later["state"], later["moved_to"]) == ("fresh", recrawl.outage.url())


def test_losses_add_up_against_the_last_accepted_size(quadrank):
    with Site(department("refused", 100)) as refused, Site(department("emptied", 100)) as emptied:

        def run_with(size, *options, **expected):
            refused.pages |= {f"/{n}": status(403) for n in range(size, 100)}
            emptied.pages |= {f"/{n}": bot_check for n in range(size, 100)}
            report = quadrank.json("run", refused.url(), emptied.url(), *options, **expected)
            return [(domain["pages"], domain["state"]) for domain in report["domains"]]

        run_with(100)
        assert run_with(55) == [(55, "fresh"), (100, "fresh")]
        for size in (30, 17):
            assert run_with(size, status=3) == [(55, "stale"), (100, "stale")]
        run_with(17, "--force")
        assert run_with(16) == [(16, "fresh"), (100, "fresh")]


def test_force_obeys_the_only_site_when_it_forbids_everything(quadrank):
    with Site(department("amber")) as site:
        quadrank("run", site.url())
        site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /")
        assert "--force takes its pages out" in quadrank("run", status=3).stdout
        assert quadrank.json("search", "amber")["total"] == SIZE - 1
        quadrank("run", "--force", status=3)
        assert quadrank.json("search", "amber")["total"] == 0
        with quadrank.serving() as server:
            assert server.get("/", q="amber").status == 200
        del site.pages["/robots.txt"]
        assert quadrank.json("run")["pages"] == SIZE


def library(word):
    files = {f"/{n}.txt": plain(f"{word} {prose((word, n))}") for n in range(1, SIZE)}
    return {"/": "".join(f' <a href="{path}">go</a>' for path in files), **files}


# What each document turns into.
DOCUMENT_TROUBLES = {
    "forbidden": lambda old: status(403),
    "failing": lambda old: status(421),
    "botcheck": lambda old: bot_check,
    "message": lambda old: plain("We will be back soon"),
    "noindex": lambda old: Response(old.body, 200, {"X-Robots-Tag": "noindex"}, "text/plain"),
}


def test_documents_count_and_a_notice_that_another_site_has_too_is_no_excuse(quadrank):
    notice = f"<title>Maintenance</title><p>{prose('notice')}"
    with ExitStack() as stack:
        sites = {name: stack.enter_context(Site(library(name))) for name in DOCUMENT_TROUBLES}
        for name in ("hosted", "central"):
            sites[name] = stack.enter_context(Site(department(name)))
        quadrank.configure(
            'preset = "site"\n[crawl]\nretries = 0\n'
            + "".join(f'[[domain]]\nname = "{n}"\nroot = "{s.url()}"\n' for n, s in sites.items())
        )
        quadrank("run", "--workers", 1)
        for name, change in DOCUMENT_TROUBLES.items():
            pages = sites[name].pages
            pages |= {path: change(old) for path, old in pages.items() if path != "/"}
        sites["central"].pages["/1"] = notice
        canonical = f'<link rel=canonical href="{sites["central"].url("/1")}">'
        sites["hosted"].pages |= {f"/{n}": canonical + notice for n in range(1, SIZE)}
        domains = quadrank.json("run", status=3)["domains"]
        assert [each["state"] for each in domains] == ["stale"] * 6 + ["fresh"]
        words = " OR ".join([*DOCUMENT_TROUBLES, "hosted"])
        assert quadrank.json("search", words, "--match", "exact")["total"] == 6 * (SIZE - 1)

        sites["failing"].pages = library("failing")
        quadrank("run", "--force")
        quadrank("run")


def test_only_settings_that_could_explain_a_loss_excuse_it(quadrank):
    with Site(department("amber")) as site:
        domain = f'[[domain]]\nroot = "{site.url()}"\n'
        quadrank.configure(f'{domain}max_pages = 20\nexclude = ["/old"]')
        quadrank("run")
        site.pages |= {f"/{n}": bot_check for n in range(1, SIZE)}
        quadrank.configure(f"{domain}[crawl]\ndepth = 9\nsitemaps = true\ndocuments = true")
        assert quadrank.json("run", status=3)["domains"][0]["state"] == "stale"
        site.pages = department("amber")
        quadrank.configure(f"{domain}max_pages = 3")
        assert quadrank.json("run")["pages"] == 3
