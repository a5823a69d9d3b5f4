"""A web team's day in the console, from an empty data folder, in headless Chromium."""

import threading

import pytest

from tests.support.browser import faults_of, launched, needs_chromium, visiting
from tests.support.cli import PATIENCE, eventually
from tests.support.console import PASSWORD, add_user, serving_console
from tests.support.webserver import Site

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = needs_chromium

MARKUP = "<img src=x onerror=alert()>"
SCREENS = ("", "searches", "query?q=hostel&same=hostel,residence", "sites", "changes", "account")


class Team:
    def __init__(self, page, server):
        self.page, self._server = page, server

    def sign_in(self):
        self.page.goto(self._server.console)
        self.page.get_by_label("Name").fill("Ada")
        self.page.keyboard.press("Tab")
        self.page.keyboard.type(PASSWORD)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("heading", level=1)).to_have_text("Overview")

    def open(self, screen):
        self.page.goto(self._server.console)
        self.page.get_by_label("Console").get_by_role("link", name=screen).click()

    def press(self, button, outcome=None):
        self.page.get_by_role("button", name=button).first.click()
        if outcome:
            expect(self.page.get_by_role("status")).to_contain_text(outcome)

    def look_up(self, url):
        self.open("Page")
        self.page.get_by_label("Address").fill(url)
        self.press("Look up")

    def titles_for(self, query, within=".results"):
        self.page.goto(f"{self._server.url}/?q={query}")
        return self.page.locator(f"{within} h2").all_inner_texts()

    def region(self, name):
        return self.page.get_by_role("region", name=name)


def test_from_an_empty_start_to_a_restart(quadrank):
    released = threading.Event()
    pages = {
        "/": "<title>Home</title><a href=/halls></a><a href=/old></a><a href=/library></a>"
        "<a href=/slow></a><a href=/gone>gone</a>",
        "/halls": "<title>Halls</title><p>Every residence has a kitchen.",
        "/old": "<title>Leak</title><p>Confidential marks.",
        "/library": "<title>Library</title><p>Open until nine.",
        "/slow": lambda _: released.wait(PATIENCE) and "<title>Slow</title><p>Tortoise.",
    }
    with Site(pages) as site, launched() as browser:
        quadrank("init", site.url())
        add_user(quadrank, "ada")
        with serving_console(quadrank) as server, visiting(browser, server) as page:
            team, faults = Team(page, server), faults_of(page)
            team.sign_in()
            team.press("Start the first run")
            expect(team.region("A run is in progress")).to_contain_text("Crawling: 4 fetched")
            released.set()
            expect(team.region("Past runs")).to_contain_text("Succeeded")
            expect(team.region("Past runs")).to_contain_text("All sites, by ada")

            for query in ("accommodation", "hostel", MARKUP):
                assert team.titles_for(query) == []
            assert team.titles_for("library") == ["Library"]
            page.get_by_role("link", name="Library").click()
            eventually(lambda: any(each["clicks"] for each in quadrank.json("queries")["top"]))
            team.open("Searches")
            expect(team.region("No result")).to_contain_text(MARKUP)
            team.region("No result").get_by_role("link", name="accommodation").click()
            page.get_by_label("Other words").fill("residence")
            team.press("Find")
            page.get_by_role("link", name="Pin this page Halls").click()
            expect(team.region("With this pin")).to_contain_text("Every residence has a kitchen")
            assert server.json("/search", q="accommodation")["pinned"] == []
            team.press("Save the pin", "saved")
            assert team.titles_for("acommodation", ".pinned") == ["Halls"]

            team.open("Searches")
            expect(page.get_by_role("row", name="accommodation Answered now")).to_be_visible()
            team.region("No result").get_by_role("link", name="hostel").click()
            page.get_by_label("Words that mean the same").fill("hostel, residence")
            team.press("Preview the synonyms")
            with page.expect_navigation():
                page.get_by_label("Words that mean the same").press("Enter")  # which does not save
            expect(team.region("With these synonyms")).to_contain_text("Halls")
            expect(team.region("Visitors now see")).to_contain_text("No results")
            team.press("Save the synonyms", "saved")
            assert team.titles_for("hostels") == ["Halls"]

            for path in ("/old", "/slow"):
                team.look_up(site.url(path))
                team.press("Remove it from search", "out of every answer")
            assert team.titles_for("tortoise") == []
            team.open("Changes")
            team.press("Undo Removed", "may be shown again")
            assert team.titles_for("tortoise") == ["Slow"]

            site.pages["/library"] = "<title>Library</title><p>Closed by the flood."
            team.look_up(site.url("/library"))
            team.press("Refresh it now", "search shows its new text")
            assert team.titles_for("flood") == ["Library"]

            team.open("Sites")
            with page.expect_download() as download:
                page.get_by_role("link", name="Download").click()
            assert f"broken link,{site.url('/gone')}" in download.value.path().read_text()

            page.set_viewport_size({"width": 320, "height": 640})
            for screen in (*SCREENS, f"page?url={site.url('/halls')}"):
                page.goto(f"{server.console}/{screen}")
                assert page.evaluate("document.documentElement.scrollWidth") <= 320, screen
            assert [each for each in faults if "404" not in str(each)] == []  # the site's icon

        with serving_console(quadrank) as server, visiting(browser, server) as page:
            team = Team(page, server)
            assert team.titles_for("accommodation", ".pinned") == ["Halls"]
            found = [team.titles_for(q) for q in ("hostel", "confidential", "tortoise", "flood")]
            assert found == [["Halls"], [], ["Slow"], ["Library"]]
            team.sign_in()
            expect(team.region("Past runs")).to_contain_text("Succeeded")
            team.open("Searches")
            expect(team.region("Top queries")).to_contain_text("accommodation")
            team.open("Changes")
            expect(team.region("History").get_by_text("ada, ")).to_have_count(6)
