import ast
import random
import re

import pytest

from crawler.robots import MAX_ROBOTS_BYTES, RobotsRules, parse_robots, product_token
from tests.support.reference_data import reference_data
from tests.support.visiting import Referee, asynchronous, visit_each, visit_one
from tests.support.webserver import Site, cut_body, endless, in_turn, plain, redirect, status
from webcore.records import Outcome
from webcore.urls import canonical

PRIVATE = plain("User-agent: *\nDisallow: /private")


def blocking_rule(text, path, agent="Quadrank/0.1"):
    body = text if isinstance(text, bytes) else text.encode()
    rules = RobotsRules(parse_robots(body, product_token(agent)))
    return rules.blocking_rule(canonical(path, "http://uni.test/"))


def published_cases():
    """Dicts of one expectation each, from Google's robotstxt-spec-test."""
    string = r'"(?:[^"\\]|\\.)*"'
    cases = []
    for path in sorted(reference_data("conformance/robots").glob("*.textproto")):
        text = re.sub(r"(?m)^#.*", "", path.read_text("latin-1"))
        for key, value in re.findall(rf"(\w+):\s*((?:{string}\s*)+|[A-Z_]+)", text):
            if value.startswith('"'):
                value = "".join(map(ast.literal_eval, re.findall(string, value))).encode("latin-1")
            if key == "robotstxt":
                robots = value
                continue
            if key == "testurl":
                cases.append({"robotstxt": robots})
            cases[-1][key] = value
    return cases


def test_the_published_cases():
    cases = published_cases()
    standard = [case for case in cases if case.get("test_type") != "GOOGLE_SPECIFIC"]
    differing = [
        case["testurl"].decode()
        for case in standard
        if bool(
            blocking_rule(case["robotstxt"], case["testurl"].decode(), case["useragent"].decode())
        )
        != (case["expected_outcome"] == "DISALLOWED")
    ]
    assert (len(cases), len(standard)) == (146, 124)
    # These expect two spellings of one URL to get different answers; see docs/fetching.md.
    assert differing == ["http://foo.bar/foo/bar/ツ"] * 2 + ["http://foo.bar/foo/bar/baz"]


@pytest.mark.parametrize(
    ("text", "path", "rule"),
    [
        ("\ufeffUser-agent: *\nDisallow: /", "/a", "/"),
        ("User-agent: *\r\nDisallow: /a".encode("utf-16"), "/a", "/a"),
        ("User-agent: *\nDisallow: /\nDisallow: /a/b\nAllow: /a", "/a/b/c", "/a/b"),
        ("User-agent: *\nDisallow: /*.php$ # scripts", "/x/y.php", "/*.php$"),
        ("User-agent: *\nDisallow: /*.php$", "/x/y.php?z", ""),
        ("User-agent: *\nDisallow: /*?sort=", "/list?sort=up", "/*?sort="),
        ("User-agent: *\nDisallow: /%7Ejo", "/~jo/", "/%7Ejo"),
        ("User-agent: *\nDisallow: /Å rhus", "/Å rhus", "/%C3%85%20rhus"),
        (b"User-agent: *\nDisallow: /caf\xe9", "/caf%E9", "/caf%E9"),
        ("User-agent: quad\nDisallow: /", "/a", ""),
        ("User-agent: quadrank-images\nDisallow: /", "/a", ""),
        ("User-agent: QuadRank/2.0\nDisallow: /", "/a", "/"),
        ("User-agent: *\nDisallow: /\nUser-agent: quadrank\nDisallow:", "/a", ""),
        ("User-agent: quadrank\nSitemap: /s.xml\nX: y\nUser-agent: b\nDisallow: /", "/a", "/"),
        ("User-agent: *\nCrawl-delay: 1\n\nUser-agent: badbot\nDisallow: /", "/a", ""),
        ("useragent *\ndissallow /a", "/a", "/a"),
        ("Disallow: /", "/a", ""),
        ("User-agent: *\nDisallow: /admin\nAllow: /*?p=", "/admin?p=1", "/admin"),
        ("User-agent: *\nDisallow: /*?\nAllow: /faq", "/faq?x=1", ""),
        ("User-agent: *\nDisallow: /\nAllow: /index.html", "/", "/"),
        ("User-agent: *\nDisallow: /a%2Ab", "/a*b", "/a%2Ab"),
        ("User-agent: *\nDisallow: /a%2Ab", "/axb", ""),
        ("User-agent: *\nDisallow: /a/b", "/a%2Fb", ""),
        ("User-agent: *\nDisallow: /Special:", "/Special%3ASearch", "/Special:"),
        ("<html><body>Not found</body></html>", "/a", ""),
    ],
)
def test_the_deciding_rule_is_named(text, path, rule):
    assert blocking_rule(text, path) == (rule and f"Disallow: {rule}")


def test_the_longest_of_many_matching_rules_is_named():
    rng = random.Random(1)
    paths = {"/" + "".join(rng.choices("abc", k=rng.randint(2, 6))) for _ in range(200)}
    text = "User-agent: *\n" + "".join(f"Disallow: {path}\n" for path in sorted(paths))
    rules = RobotsRules(parse_robots(text.encode(), "quadrank"))
    for _ in range(300):
        path = "/" + "".join(rng.choices("abcd", k=6))
        longest = max(filter(path.startswith, paths), key=len, default="")
        assert rules.blocking_rule(f"http://uni.test{path}") == (longest and f"Disallow: {longest}")


def test_precedence_equals_that_of_regular_expressions():
    rng = random.Random(2)
    for _ in range(2000):
        rules = [
            (
                "/" + "".join(rng.choices("ab?=*", k=rng.randint(0, 4))) + rng.choice(["", "$"]),
                allows,
            )
            for allows in rng.choices([True, False], k=5)
        ]
        path = "/" + "".join(rng.choices("ab?=", k=4)) + "a"
        matching = [
            (len(rule), allows)
            for rule, allows in rules
            if re.match(rule.replace("?", r"\?").replace("*", ".*"), path)
        ]
        text = "".join(f"{'Allow' if allows else 'Disallow'}: {rule}\n" for rule, allows in rules)
        is_allowed = not blocking_rule(f"User-agent: *\n{text}", path)
        assert is_allowed == max(matching, default=(0, True))[1], (text, path)


def test_a_browser_like_agent_goes_by_its_own_name():
    assert product_token("Mozilla/5.0 (compatible; UniBot/1.0; +http://uni.test/)") == "unibot"


def test_the_size_limit_drops_the_rule_that_it_cuts():
    start = b"User-agent: *\nDisallow: /early\n".ljust(MAX_ROBOTS_BYTES - 12, b"#")
    text = start + b"\nDisallow: /late\n"
    assert [blocking_rule(text, path) for path in ("/early", "/late")] == ["Disallow: /early", ""]


def test_many_agents_and_wildcards_cost_no_more_than_their_size():
    agents = "".join(f"User-agent: b{n}\n" for n in range(12_000))
    rules = "".join(f"Disallow: /{n}$\n" for n in range(12_000))
    text = f"{agents}User-agent: *\nDisallow: /{'*a' * 500}b\n{rules}"
    assert blocking_rule(text, "/" + "a" * 4000) == ""


@pytest.mark.parametrize(("value", "delay"), [("2.5", 2.5), ("-1", 0), ("nan", 0), ("x", 0)])
def test_crawl_delay(value, delay):
    assert parse_robots(f"User-agent: *\nCrawl-delay: {value}".encode(), "q").crawl_delay == delay


def test_arbitrary_bytes_never_raise():
    rng = random.Random(4)
    parts = [b"\nUser-agent: *\n", b"\nDisallow: ", b"\nDisallow: /", b"\nAllow: /", b"*", b"$"]
    parts += [b"%", b"%2", b"#", b"/", b"a", b"?", b"\nCrawl-delay:", b"\xff\xfe", b"http://["]
    verdicts = set()
    for _ in range(3000):
        body = b"".join(rng.choice([*parts, rng.randbytes(3)]) for _ in range(rng.randrange(25)))
        path = b"".join(rng.choices(parts[4:12], k=4)).decode()
        verdicts.add(bool(blocking_rule(body, f"http://uni.test/{path}")))
    assert verdicts == {True, False}


class TestOverHttp:
    def test_a_blocked_url_is_not_requested(self):
        with Site({"/robots.txt": PRIVATE}) as site:
            results = visit_each(site, "/private/a", "/private/b.pdf")
        assert {(visit.outcome, visit.reason) for visit, _ in results} == {
            (Outcome.BLOCKED, 'robots.txt says "Disallow: /private"')
        }
        assert site.paths == ["/robots.txt"]

    @pytest.mark.parametrize(
        "robots",
        [*map(status, (401, 403, 404, 410)), redirect("/robots.txt"), endless(b"#\n" * 9999)],
    )
    def test_no_usable_file_allows_everything(self, robots):
        with Site({"/robots.txt": robots, "/": "<p>Hello"}) as site:
            assert visit_one(site)[0].outcome is Outcome.PAGE
        assert site.paths == ["/robots.txt", "/"]

    @pytest.mark.parametrize("robots", [status(500), status(429, {"Retry-After": "0"}), cut_body()])
    def test_an_unreadable_file_allows_nothing(self, robots):
        with Site({"/robots.txt": robots, "*": "<p>Hello"}) as site:
            (page, _), (other, _), (document, _) = visit_each(site, "/", "/other", "/a.pdf")
        assert (page.outcome, other.outcome) == (Outcome.FAILED, Outcome.FAILED)
        assert page.reason.startswith("robots.txt could not be read: ")
        assert document.outcome is Outcome.DOCUMENT
        assert site.paths == ["/robots.txt"] * 3

    def test_a_5xx_means_wait(self):
        with Site({"/robots.txt": in_turn(status(503), PRIVATE)}) as site:
            assert visit_one(site, "/private")[0].outcome is Outcome.BLOCKED
        assert site.log[1].time - site.log[0].time >= 0.05

    def test_a_failure_is_not_remembered_for_ever(self, monkeypatch):
        monkeypatch.setattr("crawler.robots.OUTAGE", 0)
        with Site({"/robots.txt": in_turn(status(500), PRIVATE), "/": "<p>Hello"}) as site:
            outcomes = [visit.outcome for visit, _ in visit_each(site, "/", "/", retries=0)]
        assert outcomes == [Outcome.FAILED, Outcome.PAGE]

    def test_redirects_are_followed_to_another_host_whose_file_is_requested_once(self):
        with Site({"/robots.txt": PRIVATE}) as new, Site() as old:
            old.pages = {f"/{n}": redirect(f"/{n + 1}") for n in range(4)}
            old.pages |= {"/robots.txt": redirect("/0"), "/4": redirect(new.url("/robots.txt"))}
            results = visit_each(old, "/private", new.url("/private"))
        assert [visit.outcome for visit, _ in results] == [Outcome.BLOCKED] * 2
        assert new.paths == ["/robots.txt"]

    def test_a_file_behind_a_cookie_bounce_is_obeyed(self):
        follow_cookie_loop = redirect("/robots.txt", headers={"Set-Cookie": "seen=1"})
        with Site(
            {"*": lambda request: PRIVATE if "cookie" in request.headers else follow_cookie_loop}
        ) as site:
            assert visit_one(site, "/private")[0].outcome is Outcome.BLOCKED

    def test_an_absurd_delay_is_reported(self):
        with Site({"/robots.txt": plain("User-agent: *\nCrawl-delay: 86400")}) as site:
            visit, _ = visit_one(site)
        assert (visit.outcome, site.paths) == (Outcome.FAILED, ["/robots.txt"])
        assert "Crawl-delay of 86400 s" in visit.reason

    @asynchronous
    async def test_a_domain_with_a_password_does_not_inherit_a_401(self):
        def robots(request):
            return PRIVATE if "authorization" in request.headers else status(401)

        referee, login = Referee(), {"basic_auth": ("jo", "secret")}
        with Site({"/robots.txt": robots, "*": "<p>Hello"}) as site:
            async with (
                referee.visitor(site.url("/open/")) as first,
                referee.visitor(site.url("/private/"), domain=login) as second,
            ):
                assert (await first.visit(site.url("/open/")))[0].outcome is Outcome.PAGE
                assert (await second.visit(site.url("/private/")))[0].outcome is Outcome.BLOCKED
