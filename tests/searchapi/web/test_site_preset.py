"""The page and the API of a server that has no config, and follows the data's `site` preset."""

import time
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup
from msgspec.structs import replace

import quadrank as api
from quadrank.demo.website import one_page_pdf
from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Response, Site
from webcore.catalog import PAGING_SECONDS, Catalog
from webcore.jsonfiles import read_json, write_json

STORIES = 26
NAMED = ("/search?q=concert&snapshot={}", "/top?snapshot={}", "/stats?snapshot={}")


def story(number):
    """Every fourth is in German, and the last twelve are a year older."""
    day = f"{2023 if number >= 14 else 2024}-03-{number + 1:02}"
    return (
        f"<html lang={'en' if number % 4 else 'de'}><title>Concert {number}</title>"
        f"<meta property=article:published_time content={day}><p>Concert in hall{number}."
    )


def pages(stories):
    links = "".join(f"<a href=/story{n}></a>" for n in stories)
    return {f"/story{n}": story(n) for n in stories} | {
        "/": f"<html lang=en><title>Home</title><p>Welcome{links}<a href=/fees.pdf></a>",
        "/fees.pdf": Response(one_page_pdf(["Concert fees"]), content_type="application/pdf"),
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("site"))
    with (
        Site(pages(range(STORIES))) as site,
        quadrank.serving(site.url(), "--preset", "site", "--serve", command="run") as server,
    ):
        yield server


class Page:
    """As a visitor with no scripts sees it."""

    def __init__(self, server, path):
        response = server.get(path)
        assert response.status == 200, response.text
        self.server, self.soup = server, BeautifulSoup(response.text, "lxml")

    def texts(self, selector):
        return [" ".join(each.text.split()) for each in self.soup.select(selector)]

    def follow(self, start):
        link = next(each for each in self.soup.select("main a") if each.text.startswith(start))
        return Page(self.server, urljoin("/", link["href"]))

    @property
    def titles(self):
        return self.texts(".results h2")


def concerts(numbers):
    return [f"Concert {number}" for number in numbers]


def test_the_page_orders_by_best_match_and_hides_scores(server):
    page = Page(server, "/?q=concerts")
    assert page.texts(".switch a") == ["Best match", "Most linked", "Newest"]
    assert page.texts(".switch [aria-current]") == ["Best match"]
    assert "PageRank" not in page.soup.text and not Page(server, "/ranking").texts("data")
    answer = server.json("/search", q="concerts")
    assert (answer["order"], answer["match"]) == ("pagerank", "forgiving")


def test_a_correction_is_named_and_can_be_declined(server):
    page = Page(server, "/?q=concert+welcme")
    assert page.texts(".respelling") == [
        "Showing results for concert welcome. Search instead for concert welcme"
    ]
    assert (page.titles[0], page.texts(".missing")[0]) == ("Home", "Missing: concert")
    as_typed = page.follow("concert welcme").follow("Next")
    assert as_typed.texts(".missing") == ["Missing: welcme"] * 10
    assert not as_typed.soup.select("form [name=correct], form [name=snapshot]")


def test_filters_are_kept_through_paging_and_ordering(server):
    page = Page(server, "/?q=concert")
    assert page.texts(".facets a")[-4:] == ["2024 14", "2023 12", "English 19", "German 7"]
    newest = page.follow("English").follow("Newest")
    english = [n for n in (*range(13, -1, -1), *range(25, 13, -1)) if n % 4]
    assert newest.titles + newest.follow("Next").titles == concerts(english)
    assert newest.texts("time")[0] == "14 March 2024"

    older = newest.follow("Next").follow("2023")
    assert older.titles == concerts(n for n in english if n >= 14)
    assert older.follow("English").titles == concerts(range(25, 15, -1))


def test_a_document_has_a_badge_and_a_filter(server):
    page = Page(server, "/?q=concert").follow("PDF")
    (result,) = server.json("/search", q="concert", type="pdf")["results"]
    assert page.texts(".badge") == ["PDF"]
    assert page.soup.select_one(".results a")["href"] == result["link"]
    assert page.texts(".switch a") == ["Best match", "Most linked"]


def test_only_filters_that_divide_the_results_are_offered(server):
    assert not Page(server, "/?q=hall3").texts(".side")
    page = Page(server, "/?q=hall3&lang=DE-at&after=2020-05-01")
    assert page.texts(".facets [aria-current] .name") == ["Since 1 May 2020", "German"]
    assert page.follow("Remove them").titles == ["Concert 3"]


@pytest.mark.parametrize("name", ["order", "page", "type", "after", "match", "correct", "snapshot"])
def test_a_wrong_parameter_is_named_on_the_page(server, name):
    response = server.get("/", q="concert", **{name: "wrong"})
    assert (response.status, response.headers.get_content_type()) == (400, "text/html")
    assert f"{name.capitalize()} must be" in response.text


def test_a_replaced_snapshot_serves_paging_for_a_few_minutes_only(quadrank):
    def statuses(server, name):
        return {server.get(path.format(name)).status for path in NAMED}

    with Site(pages(range(STORIES))) as site:
        api.run(site.url(), data=quadrank.data, preset="site", label="first")
        with quadrank.serving() as server:
            first = Page(server, "/?q=concert&order=date&type=html")
            site.pages.update(pages(range(STORIES - 1)))
            site.pages["/story13"] = "<title>Withdrawn</title>"
            api.run(data=quadrank.data)
            eventually(lambda: server.json("/stats")["snapshot"] == 2)
            second = first.follow("Next")
            seen = first.titles + second.titles + second.follow("Next").titles
            assert sorted(seen) == sorted(concerts(range(STORIES)))
            assert "before the latest update" in second.soup.text
            assert statuses(server, 1) == statuses(server, "first") == {200}

        for path in quadrank.data.glob("catalog*"):
            catalog = read_json(path, Catalog)
            assert list(catalog.replaced) == [1]
            write_json(path, replace(catalog, replaced={1: time.time() - PAGING_SECONDS - 1}))
        with quadrank.serving() as first.server:
            server = first.server
            assert (
                statuses(server, 1)
                == statuses(server, "first")
                == statuses(server, "%231")
                == {404}
            )
            assert statuses(server, 2) == {200}
            recovered = first.follow("Next")
            assert "The results were updated" in recovered.soup.text and recovered.titles
            assert recovered.follow("Start again").titles[0] == "Concert 12"

            assert quadrank.json("search", "hall13", "--snapshot", "first")["total"] == 1
            with api.open(quadrank.data, snapshot=1) as index:
                assert index.search("hall13").results[0].title == "Concert 13"

            quadrank.configure("[search]\nold_snapshots = true")  # there was no config until now
            eventually(lambda: statuses(server, 1) == {200})
            assert server.json("/search", q="concerts")["match"] == "forgiving"
            api.run(data=quadrank.data, preset="classic")
            eventually(lambda: server.json("/search", q="concerts")["match"] == "exact")
