"""Pins, the query log, `/page` and MCP, on one server under the `site` preset."""

import asyncio
import csv
import json
import os
import subprocess
from datetime import date, timedelta

import mcp
import pytest
import requests
from bs4 import BeautifulSoup

from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Site, plain, redirect, status
from webcore.query_log import log_day

LONG = [f"Paragraph {n} of the café's regulations. " * 20 for n in range(300)]
PAGES = {
    "/calendar": "<title>Calendar</title><h1>Semesters</h1><p>Term dates for the year.<p>Holidays",
    "/parking": "<title>Parking</title><p>A parking permit for each term, with dates.",
    "/nursery": "<title>Nursery</title><p>For parents.",
    "/long": "<title>Rules</title>" + "".join(f"<p>{each}" for each in LONG),
    "/drafts/plan": "<title>Plan</title><p>Secret merger.",
    "/unlisted": "<meta name=robots content=noindex><title>Unlisted</title><p>Secret party.",
    "/leak": "<title>Leak</title><p>Secret marks.",
    "/robots.txt": plain(""),
    "/go/marks": redirect("/leak"),
    "/go/car": redirect("/parking"),
    "/vanished": status(404),
}
PINS = """
[[pin]]
queries = ["term dates", "academic calendar"]
url = "{root}calendar#top"
until = {today}
[[pin]]
queries = "Moodle"
url = "https://learn.example.edu/"
title = "<b>Learning</b>"
description = "Your courses,\\n  online."
[[pin]]
queries = ["childcare", "Wi-Fi", "it support", "student centre"]
url = "{root}nursery"
[[pin]]
queries = "open day"
url = "{root}parking"
until = "{yesterday}"
[[pin]]
queries = "secret"
url = "{root}drafts/plan"
[[pin]]
queries = "secret"
url = "{root}leak"
[[pin]]
queries = "secret"
url = "{root}go/marks"
[[pin]]
queries = "secret"
url = "{root}vanished"
[[pin]]
queries = "math101"
url = "{root}go/car"
[[pin]]
queries = "party"
url = "{root}unlisted"
title = "Party"
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("site"))
    home = "<title>Home</title><p>Welcome" + "".join(f"<a href={path}></a>" for path in PAGES)
    with Site({"/": home, **PAGES}) as site:
        today = date.today()
        quadrank.configure(
            f'preset = "site"\nsites = ["{site.url()}"]\n[search]\ndeadline = 60\nlog_days = 5\n'
            'hidden = ["/drafts/"]\nsynonyms = [["vle", "moodle"]]\n'
            + PINS.format(
                root=site.url(), today=today + timedelta(1), yesterday=today - timedelta(1)
            )
        )
        (quadrank.data / "queries").mkdir(parents=True)
        for age in (3, 6):
            (quadrank.data / "queries" / f"{log_day(age)}.log").write_text(f"aged {age}\t0\t\n")
        with quadrank.serving("--serve", command="run") as server:
            quadrank("remove", site.url("/leak"))
            server.quadrank, server.site = quadrank, site
            yield server
            assert "Traceback" not in server.process.output


def pinned(server, query, **options):
    return [each["title"] for each in server.json("/search", q=query, **options)["pinned"]]


@pytest.mark.parametrize(
    ("query", "forgiving", "exact"),
    [
        ("term dates", "Calendar", "Calendar"),
        ("When are the DATES of term?", "Calendar", "Calendar"),
        ("term dates 2031", "Calendar", "Calendar"),
        ("terms date", "Calendar", None),
        ("trem dates", "Calendar", None),
        ("acadmic calendar", "Calendar", None),
        ("dates", None, None),
        ("term dates parking permit", None, None),
        ("term dates -parking", None, None),
        ("moodel", "<b>Learning</b>", None),
        ("vle", "<b>Learning</b>", "<b>Learning</b>"),
        ("noodle", None, None),
        ("child care", "Nursery", None),
        ("wifi", "Nursery", None),
        ("wi-fi", "Nursery", "Nursery"),
        ("IT support", "Nursery", "Nursery"),
        ("support", None, None),
        ("student center", "Nursery", None),
        ("open day", None, None),
        ("secret", None, None),
        ("math101", "Parking", "Parking"),
        ("math102", None, None),
        ("party", "Party", "Party"),
    ],
)
def test_a_pin_is_matched_as_forgivingly_as_the_search(server, query, forgiving, exact):
    assert pinned(server, query) == [forgiving] * bool(forgiving)
    assert pinned(server, query, match="exact") == [exact] * bool(exact)


def test_pins_stand_apart_from_the_results(server):
    answer = server.json("/search", q="term dates")
    assert answer["pinned"][0]["url"] == server.site.url("/calendar#top")
    assert "Term dates for the year" in answer["pinned"][0]["description"]
    assert answer["results"] == server.json("/search", q="term dates", type="html")["results"]
    assert answer["total"] == 2
    assert pinned(server, "term dates", offset=1) == pinned(server, "moodel", correct="false") == []
    domain = answer["results"][0]["domain"]
    assert pinned(server, "term dates", domain=domain) and not pinned(
        server, "moodle", domain=domain
    )
    shown = BeautifulSoup(server.get("/", q="moodle").text, "lxml").select_one(".pinned")
    assert " ".join(shown.get_text().split()) == (
        "Recommended <b>Learning</b> learn.example.edu Your courses, online."
    )
    assert "Pinned: Calendar" in server.quadrank("search", "term dates").stdout


def click(server, query, url):
    with requests.Session() as http:
        http.trust_env = False
        return http.post(
            f"{server.url}/click", params={"q": query, "url": url}, allow_redirects=False
        )


def test_the_log_counts_searches_and_clicks_and_nothing_about_a_visitor(server):
    quadrank, nursery = server.quadrank, server.site.url("/nursery")
    visitor = {"Cookie": "id=marker", "User-Agent": "marker", "X-Forwarded-For": "10.9.8.7"}
    for query in (
        "Parents",
        "parents ",
        "zebra",
        "holidays",
        "jo@example.edu 12345678",
        "=parents",
    ):
        server.get("/", headers=visitor, q=query)
    server.json("/search", q="zebra")
    switch = BeautifulSoup(server.get("/", q="parents", log="false").text, "lxml").select(
        ".switch a"
    )
    assert server.get(switch[-1]["href"].removeprefix(".")).status == 200
    server.json("/search", q="parents", offset=10)
    server.json("/search", q="parents", type="pdf")
    assert click(server, "parents", "https://elsewhere.example/").status_code == 404
    assert click(server, "parents", server.site.url("/leak")).status_code == 404
    for query in ("parents", "=parents"):
        response = click(server, query, f"{nursery}#section")
        assert (response.status_code, response.headers.get("Location")) == (204, None)

    def logged():
        report = quadrank.json("queries", "--top", 100, "--clicked", "clicked.csv")
        return report["trend"][-1]["clicks"] == 2 and report

    report = eventually(logged)
    assert {"query": "parents", "count": 2, "clicks": 1} in report["top"]
    failing = {each["query"]: each["count"] for each in report["no_results"]}
    assert (failing["zebra"], failing["aged 3"], failing["[email] [number]"]) == (2, 1, 1)
    assert {"query": "holidays", "count": 1} in report["no_clicks"]
    files = sorted((quadrank.data / "queries").iterdir())
    assert files[0].stem == log_day(3)
    text = "".join(each.read_text() for each in files) + server.process.output
    assert not any(secret in text for secret in ("marker", "10.9.8.7", "jo@", "12345678"))
    assert "aged" not in quadrank("queries", "--days", 2, "--top", 100).stdout
    with (quadrank.folder / "clicked.csv").open() as file:
        assert list(csv.reader(file))[1:] == [["parents", nursery, "1"]]
    assert quadrank.json("evaluate", "clicked.csv")["orders"]["relevance"]["mrr"] == 1


def test_a_pages_text(server):
    site = server.site
    page = server.json("/page", url=site.url("/calendar/#x").replace("http:", "https:"))
    assert (page["url"], page["title"], page["next_offset"]) == (
        site.url("/calendar"),
        "Calendar",
        None,
    )
    assert page["text"] == "Semesters\nTerm dates for the year.\nHolidays"
    parts = [server.json("/page", url=site.url("/long"))]
    while offset := parts[-1]["next_offset"]:
        parts.append(server.json("/page", url=site.url("/long"), offset=offset))
    assert len(parts) == 3
    assert " ".join(each["text"] for each in parts).split() == " ".join(LONG).split()
    refusals = [
        server.get("/page", url=site.url(p)) for p in ("/drafts/plan", "/unlisted", "/leak", "/no")
    ]
    assert {(each.status, each.text) for each in refusals} == {(404, refusals[-1].text)}
    assert server.get("/page").status == 400
    refusal = server.get("/page", url="mailto:a@b.example")
    assert refusal.status == 404 and "not a web address" in refusal.text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_mcp_sdks_client_lists_and_calls_the_tools(server, mode):
    async def talk():
        async with mcp.Client(f"{server.url}/mcp", mode=mode) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["search", "fetch"]
            found = (
                await client.call_tool("search", {"query": "parkng permit"})
            ).structured_content
            page = await client.call_tool("fetch", {"id": found["results"][0]["id"]})
            assert json.loads(page.content[0].text)["text"].startswith("A parking permit")
            for query in ("secret", "party"):
                secret = (await client.call_tool("search", {"query": query})).structured_content
                assert secret["results"] == secret["pinned"] == []
            for path in ("/drafts/plan", "/unlisted", "/leak"):
                refusal = await client.call_tool("fetch", {"url": server.site.url(path)})
                assert refusal.is_error and "no searchable page" in refusal.content[0].text
            assert (await client.call_tool("search", {"query": "x", "limit": 0})).is_error

    asyncio.run(talk())


def test_scripts_of_the_crawled_sites_may_ask(server):
    own = server.site.url("").rstrip("/")
    for origin, allowed in {own: own, "http://127.0.0.1:1": None}.items():
        response = server.get("/search", headers={"Origin": origin}, q="welcome")
        assert response.headers["Access-Control-Allow-Origin"] == allowed


def test_classic_logs_nothing(quadrank):
    with (
        Site({"/": "<p>Wombat"}) as site,
        quadrank.serving("--serve", site.url(), command="run") as server,
    ):
        assert server.json("/search", q="wombat")["total"] == 1
        assert click(server, "wombat", site.url()).status_code == 204
    assert not (quadrank.data / "queries").exists()


def test_a_full_disk_fails_no_search_and_loses_no_line(quadrank):
    quadrank.data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", quadrank.data]
    if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("it takes root to mount a small disk")
    queries, filler = [f"wombat {'x' * 50} {n}" for n in range(200)], quadrank.data / "filler"
    try:
        with (
            Site({"/": "<p>Wombat"}) as site,
            quadrank.serving("--serve", "--preset", "site", site.url(), command="run") as server,
        ):
            server.json("/search", q="wombat")
            eventually(lambda: list(quadrank.data.glob("queries/*")))
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(1 << 20))
            assert {server.json("/search", q=query)["total"] for query in queries} == {1}
            eventually(lambda: "quadrank_query_log_failing 1" in server.get("/metrics").text)
            assert "the query log cannot be written" in server.process.output
            filler.unlink()
        report = quadrank.json("queries", "--top", 300)
        assert {e["query"]: e["count"] for e in report["top"]} == dict.fromkeys(
            ["wombat", *queries], 1
        )
    finally:
        subprocess.run(["umount", "--lazy", quadrank.data], check=True)
