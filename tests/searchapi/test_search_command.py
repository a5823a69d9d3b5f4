"""`quadrank search` and `evaluate` on a small college, attached to the workers of its server."""

import asyncio
import inspect
from datetime import date

import pytest
from msgspec import json

import quadrank
from quadrank.jobs.options import Location
from quadrank.jobs.workspace import Workspace
from searchapi.searcher import Searcher
from tests.support.cli import Quadrank
from tests.support.webserver import Site, redirect
from webcore.settings import SearchSettings

MENU = "<ul><li><a href=/>Home</a><li><a href=/news>News</a><li><a href=/aid>Financial Aid</a></ul>"
BODIES = {
    "/": ("College", "<p>Welcome. Buy a <a href=/parking>parking permit</a>.<a href=/many></a>"),
    "/news": ("News", "<p>The chemistry library has new parking.<a href=/old></a>"),
    "/aid": ("Financial Aid", "<h1>Financial Aid</h1><p>Grants and loans for students."),
    "/parking": ("Parking", "<h1>Parking</h1><p>Parking permits \x1b[2J cost money."),
    "/many": ("Words", "<p>" + " ".join(f"zz{n}x" for n in range(5001))),
    "/stars": ("Stars", "<p>Telescope images of a nebula.<a href=/comets></a>"),
    "/comets": ("Comets", "<p>Telescope tracks beside the nebula."),
}


@pytest.fixture(scope="module")
def college(tmp_path_factory):
    pages = {path: f"<title>{title}</title>{MENU}{body}" for path, (title, body) in BODIES.items()}
    quadrank = Quadrank(tmp_path_factory.mktemp("college"))
    with Site(pages | {"/old": redirect("/stars")}) as site:
        quadrank.configure(f'[[domain]]\nroot = "{site.url()}"\n[search]\ndeadline = 60\n')
        with quadrank.serving("--serve", command="run") as server:
            quadrank.site, quadrank.server = site, server
            yield quadrank


def titles(answer):
    return [result["title"] for result in answer["results"]]


def test_the_command_gives_the_same_answer_as_the_route(college):
    answer = college.json("search", "the", "parking", "-chemistry", "--order", "relevance")
    assert answer == college.server.json("/search", q="the parking -chemistry", order="relevance")
    assert (titles(answer), answer["ignored"]) == (["Parking", "College"], ["the"])


def test_results_are_printed_as_plain_text(college):
    printed = college("search", "permits", "--explain").stdout
    assert "1. Parking" in printed and college.site.url("/parking") in printed
    assert "\x1b" not in printed and "1 result." in printed


def test_a_word_in_every_menu_leads_to_its_own_page(college):
    answer = college.server.json("/search", q="financial aid", order="relevance")
    assert (answer["total"], titles(answer)[0]) == (len(BODIES), "Financial Aid")


@pytest.mark.parametrize(
    ("query", "offered"),
    [
        ("Chemsitry LIBRARY", "chemistry LIBRARY"),
        ('"finacial aid" -lones', '"financial aid" -lones'),
        ("financialaid", "financial aid"),
        ("chemsitry loans", None),
        ("qqqqqq", None),
        ("chemistry", None),
    ],
)
def test_did_you_mean_offers_only_what_finds_something(college, query, offered):
    assert college.server.json("/search", q=query)["did_you_mean"] == offered


@pytest.mark.parametrize(
    ("query", "said"), [("of the", "only stop words"), ("-aid", "leave out"), ("?!", "no word")]
)
def test_a_query_with_nothing_to_look_for_says_so(college, query, said):
    answer = college.server.json("/search", q=query)
    assert answer["total"] == 0 and said in answer["notice"]


def test_a_site_that_holds_no_page_is_told_from_one_without_a_match(college):
    def notice(query):
        answer = college.server.json("/search", q=query)
        assert answer["total"] == 0
        return answer["notice"]

    assert "No page is in that site" in notice("parking site:nowhere")
    assert "No page is in that site" in notice(f"site:{college.site.url('/nowhere')}")
    assert notice(f"parking site:{college.site.url('/comets')}") is None


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"q": "x" * 501}, "500 characters"),
        ({"q": "aid " * 33}, "32 words"),
        ({"q": "zz*"}, "5,000 words"),
        ({"q": "aid", "domain": "law"}, "no domain 'law'"),
    ],
)
def test_a_limit_is_named(college, asked, said):
    response = college.server.get("/search", **asked)
    assert response.status == (404 if "domain" in asked else 400) and said in response.text


def test_a_wrong_call_gets_one_line(college):
    refusal = college("search", "aid", "--limit", "-10", status=2).stderr
    assert refusal == "quadrank: limit must be a whole number from 1 to 100\n"


def test_evaluate_scores_each_order(college):
    url = college.site.url
    rows = [("parking", "/parking"), ("images", "/old"), ("grants", "/gone"), ("grants", "/news")]
    (college.folder / "queries.tsv").write_text("".join(f"{q}\t{url(path)}\n" for q, path in rows))
    evaluation = college.json("evaluate", "queries.tsv")
    assert [trial["places"] for trial in evaluation["trials"]] == [
        {"pagerank": 3, "relevance": 1},
        {"pagerank": 1, "relevance": 1},
        {"pagerank": None, "relevance": None},
    ]
    mrr = {order: figures["mrr"] for order, figures in evaluation["orders"].items()}
    assert mrr == pytest.approx({"pagerank": 4 / 9, "relevance": 2 / 3}, abs=1e-6)
    assert evaluation["unknown"] == [url("/gone")]
    assert "0.667" in college("evaluate", "queries.tsv").stdout


def test_groups_of_pages_are_labelled_by_their_own_words(college):
    async def label(endpoints, groups):
        async with Searcher(endpoints, lambda: SearchSettings(deadline=60)) as searcher:
            return await searcher.distinctive_terms(groups, 2)

    groups = [[college.site.url("/stars"), college.site.url("/comets")], ["http://example.edu/"]]
    with Workspace(Location(data=college.data), print).connect() as endpoints:
        assert asyncio.run(label(endpoints, groups)) == [["nebula", "telescope"], []]


def test_a_qualified_name_that_no_page_has_is_found_by_its_parts(college):
    answer = college.server.json("/search", q="nebula.telescope.images")
    assert titles(answer) == ["Stars"] and "parts" in answer["notice"]
    assert college.server.json("/search", q='"nebula.telescope.images"')["total"] == 0


def test_a_suggestion_goes_on_as_the_pages_do(college):
    suggested = college.server.json("/suggest", q="Images of a ne")["suggestions"]
    assert suggested == ["Images of a nebula", "Images of a news"]
    assert college.server.json("/suggest", q="ne")["suggestions"] == ["news", "nebula"]


def test_the_forgiving_match_says_what_it_corrected_and_what_a_result_lacks(college):
    words = ("search", "telscope", "image", "--match", "forgiving", "--order", "relevance")
    lines = college(*words).stdout.splitlines()
    assert lines[0] == "Showing results for: telescope image"
    assert [line for line in lines if line.startswith(("1.", "2.", "   Missing"))] == [
        "1. Stars",
        "2. Comets",
        "   Missing: image",
    ]
    assert "Missing: telscope" in college(*words, "--no-correct").stdout


def test_every_parameter_is_a_flag_and_a_keyword(college):
    domain = college.server.json("/stats")["domains"][0]["name"]
    common = {"match": "forgiving", "order": "date", "prefer": domain, "domain": domain}
    filters = {"type": "pdf", "lang": "de", "after": "2020-01-01", "before": "2030-01-01"}
    flags = college("search", "--help").stdout
    with quadrank.open(college.data) as index:
        keywords = list(inspect.signature(index.search).parameters)[1:]
        assert {*common, *filters} < set(keywords) and all(f"--{k} " in flags for k in keywords)
        for asked in (common, *(common | {name: value} for name, value in filters.items())):
            answer = college.server.json("/search", q="permit", **asked)
            assert answer["total"] == (2 if asked is common else 0)
            options = (f"--{name}={value}" for name, value in asked.items())
            assert college.json("search", "permit", *options) == answer
            assert json.decode(json.encode(index.search("permit", **asked))) == answer
        assert index.search("permit", after=date(2020, 1, 1), match="forgiving").total == 0
        with pytest.raises(quadrank.Error, match="after must be a day, as in"):
            index.search("permit", after="2024")
        with pytest.raises(TypeError, match="'language'"):
            index.search("permit", language="de")
    assert "after must be a day" in college.server.get("/search", q="permit", after="0").text


def test_evaluate_takes_the_match(college):
    (college.folder / "forms.tsv").write_text(f"grant\t{college.site.url('/aid')}\n")
    for options, match, mrr in (((), "exact", 0), (("--match", "forgiving"), "forgiving", 1)):
        evaluation = college.json("evaluate", "forms.tsv", *options)
        assert (evaluation["match"], evaluation["orders"]["relevance"]["mrr"]) == (match, mrr)
