"""Redirects: one hop a visit, and bounces through a URL that sets a cookie."""

import asyncio

import pytest

from tests.support.visiting import Referee, asynchronous, lone_visitor, visit_one
from tests.support.webserver import Response, Site, plain, redirect, status
from webcore.records import MAX_REDIRECTS, Outcome

COOKIE = {"Set-Cookie": "id=a/b==; Path=/"}


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        *((redirect("next", code), "/dir/next") for code in (301, 302, 303, 307, 308)),
        (redirect(b"/caf\xe9?q=\xe9"), "/caf%E9?q=%E9"),
        (redirect("/café au lait#top"), "/caf%C3%A9%20au%20lait"),
        (redirect("/a%2Cb;jsessionid=1"), "/a%2Cb"),
        (Response("<p>Bye", headers={"Refresh": "0; URL=/caf\xe9"}), "/caf%E9"),
        ("<meta content='1;url=/meta' http-equiv=REFRESH>", "/meta"),
        ("<script>window.location = '/script'</script>", "/script"),
    ],
)
def test_a_redirect_is_recorded_and_not_followed(answer, target):
    with Site({"/dir/": answer}) as site:
        visit, page = visit_one(site, "/dir/")
    assert (visit.outcome, visit.target, page) == (Outcome.REDIRECT, site.url(target), None)
    assert visit.reason
    assert not visit.sets_cookie
    assert site.paths == ["/robots.txt", "/dir/"]


@pytest.mark.parametrize("answer", [status(301), redirect("mailto:a@b.test"), redirect("http://[")])
def test_a_redirect_to_nowhere_is_broken(answer):
    with Site({"/": answer}) as site:
        assert visit_one(site)[0].outcome is Outcome.BROKEN


def behind_cookie(gate):
    return lambda request: "<p>In" if request.headers.get("cookie") == "id=a/b==" else gate


@pytest.mark.parametrize(
    "setter",
    [
        redirect("/", headers=COOKIE),
        Response("<meta http-equiv=refresh content='0;url=/'>", headers=COOKIE),
    ],
)
@asynchronous
async def test_a_bounce_arrives(setter):
    with Site({"/": behind_cookie(redirect("/set")), "/set": setter}) as site:
        async with lone_visitor(site.url()) as visitor:
            visit, page = await visitor.follow_cookie_loop(site.url(), bool)
            assert (await visitor.visit(site.url("/set")))[0].sets_cookie
            assert await visitor.follow_cookie_loop(site.url("/set"), bool) is None
    assert (visit.url, visit.outcome, page.text.blocks) == (site.url(), Outcome.PAGE, ["In"])


@asynchronous
async def test_a_true_loop_ends():
    with Site({"/": redirect("/", headers=COOKIE)}) as site:
        async with lone_visitor(site.url()) as visitor:
            assert await visitor.follow_cookie_loop(site.url(), bool) is None
    assert site.paths.count("/") == MAX_REDIRECTS + 1


@pytest.mark.parametrize(("rule", "outside"), [("/set", "/none"), ("/none", "/set")])
@asynchronous
async def test_a_bounce_keeps_to_robots_txt_and_the_scope(rule, outside):
    pages = {"/": redirect("/set"), "/robots.txt": plain(f"User-agent: *\nDisallow: {rule}")}
    with Site(pages) as site:
        async with lone_visitor(site.url()) as visitor:
            assert (
                await visitor.follow_cookie_loop(site.url(), lambda url: url != site.url(outside))
                is None
            )
    assert site.paths == ["/robots.txt", "/"]


@asynchronous
async def test_two_visitors_bounce_through_each_others_hosts():
    referee = Referee()
    with Site() as one, Site() as two:
        for site, other in ((one, two), (two, one)):
            site.pages["/"] = behind_cookie(redirect(other.url("/set")))
            other.pages["/set"] = redirect(site.url(), headers=COOKIE)
        async with referee.visitor(one.url()) as first, referee.visitor(two.url()) as second:
            both = asyncio.gather(
                first.follow_cookie_loop(one.url(), bool),
                second.follow_cookie_loop(two.url(), bool),
            )
            assert [visit.outcome for visit, _ in await both] == [Outcome.PAGE] * 2
