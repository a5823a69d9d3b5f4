"""What a first visitor types into `quadrank demo`."""

import pytest

from tests.support.cli import Quadrank

ORDERS = ("pagerank", "relevance")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("demo"))
    quadrank.configure('preset = "site"\nsites = "own.test"')  # which the demo leaves alone
    with quadrank.serving("--workers", 2, command="demo") as server:
        yield server


def titles(server, query, order, limit=5, **more):
    answer = server.json("/search", q=query, order=order, limit=limit, **more)
    return [result["title"] for result in answer["results"]]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("query", ["how do I apply", "admission", "addmissions deadline"])
def test_an_admissions_page_is_among_the_first(server, query, order):
    found = titles(server, query, order, limit=13)
    if (query, order) == ("how do I apply", "pagerank"):
        # The home pages say "how to apply" too, and most have a higher PageRank.
        found = [title for title in found if not title.endswith(" at Sample University")][:1]
    assert any(title.startswith("Admissions") for title in found[:5])


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("cs455", "CS-455: Distributed Systems"),
        ("quantum computing group", "Quantum Computing Group"),
        ("greenhouses", "Research Greenhouse"),
        ("where is the herbarum?", "Herbarium"),
        ("help with calculus", "Calculus Help Centre"),
        ("xray diffraction", "X-ray Diffraction Facility"),
        ("data visualization", "Data Visualisation Studio"),
        ("alumni", "Alumni reunion"),  # only the sitemap lists it
        ("time capsule", "Our history: the 2000s"),  # six clicks deep
    ],
)
def test_the_best_match_is_the_page_that_was_meant(server, query, title):
    assert titles(server, query, "relevance")[0].startswith(title)


def test_documents_are_found_by_their_text(server):
    answer = server.json("/search", q="student handbook", type="pdf")
    assert [result["url"].rpartition("/")[2] for result in answer["results"]] == [
        "handbook.pdf"
    ] * 8


def test_the_page_is_in_pagerank_order(server):
    page = server.get("/?q=quantum").text
    assert "Sample campus" in page
    assert 'aria-current="true" title="The best-linked pages first">PageRank' in page
