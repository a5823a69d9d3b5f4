"""The pages in headless Chromium."""

import re

import pytest
from bs4 import BeautifulSoup

from tests.support.browser import faults_of, launched, needs_chromium, visiting
from tests.support.webserver import Site

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    """Fails the test if a script fails, the policy is broken, or another host is asked."""
    with visiting(browser, server) as page:
        faults = faults_of(page)
        page.on("request", lambda each: each.url.startswith(server.url) or faults.append(each.url))
        yield page
    assert not faults


def titles(page):
    return page.locator(".results h2")


def found(server, **query):
    return [each["title"] for each in server.json("/search", **query)["results"]]


@pytest.mark.parametrize("scripts", [True, False], ids=["with scripts", "without"])
def test_search_page_reorder_and_filter(browser, server, scripts):
    with visiting(browser, server, java_script_enabled=scripts) as page:
        page.goto("/")
        page.get_by_label("Search all sites").fill("lecture")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_contain_text("26 results")
        expect(titles(page)).to_have_text(found(server, q="lecture"))
        expect(page.locator(".snippet mark").first).to_have_text(re.compile("lecture", re.I))

        page.get_by_role("link", name="Next").click()
        expect(titles(page)).to_have_text(found(server, q="lecture", offset=10))
        page.get_by_role("link", name="Page 3").click()
        expect(titles(page)).to_have_text(found(server, q="lecture", offset=20))
        expect(page.get_by_role("link", name="Next")).to_have_count(0)

        page.get_by_role("link", name="Relevance").click()
        expect(titles(page)).to_have_text(found(server, q="lecture", order="relevance"))
        page.get_by_role("link", name="Science 2").click()
        expect(titles(page)).to_have_text(["Lecture", "Science"])

        page.get_by_label("Search Science").fill("campus")
        page.keyboard.press("Enter")
        expect(titles(page)).to_have_text(["Science"])
        expect(page.get_by_role("link", name="Relevance")).to_have_attribute("aria-current", "true")


def test_suggestions_by_keyboard(page):
    page.goto("/")
    box, options = page.get_by_role("combobox"), page.get_by_role("option")
    expect(box).to_be_focused()
    page.keyboard.type("lect")
    expect(options).to_have_text(["lecture", "lectern"])
    expect(box).to_have_attribute("aria-expanded", "true")
    for key, value in [("ArrowDown", "lecture"), ("ArrowUp", "lect"), ("ArrowUp", "lectern")]:
        page.keyboard.press(key)
        expect(box).to_have_value(value)
    expect(box).to_have_attribute("aria-activedescendant", options.last.get_attribute("id"))
    page.keyboard.press("Escape")
    expect(box).to_have_value("lect")
    expect(options).to_have_count(0)

    page.keyboard.press("ArrowDown")
    expect(options).to_have_count(2)
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(["Lecture"])


def test_a_suggestion_and_a_respelling_can_be_clicked(page):
    page.goto("/?q=labratory")
    page.get_by_role("link", name="laboratory").click()
    expect(titles(page)).to_have_text(["Science"])
    page.wait_for_load_state()
    page.get_by_role("combobox").fill("odd")
    page.get_by_role("option", name="oddity").click()
    expect(page).to_have_url(re.compile("q=oddity$"))


def test_crawled_markup_and_queries_stay_text(page, served_campus):
    markup, injected = served_campus.markup, "body img, body script"
    page.goto("/?q=oddity")
    expect(titles(page)).to_have_text([markup])
    expect(page.locator(".snippet")).to_contain_text(markup)
    expect(page.locator(injected)).to_have_count(0)

    page.get_by_role("combobox").fill(markup)
    page.keyboard.press("Enter")
    expect(page).to_have_title(f"{markup} – Quadrank")
    expect(page.get_by_role("combobox")).to_have_value(markup)
    expect(page.locator(injected)).to_have_count(0)

    page.get_by_role("link", name="Top 250").click()
    expect(page.get_by_role("link", name=markup)).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(30)
    expect(page.locator(injected)).to_have_count(0)


def test_no_page_is_wider_than_a_small_phone(page):
    page.set_viewport_size({"width": 320, "height": 600})
    filtered = "/?q=lectur+numbr+zebra&match=forgiving&type=html&type=pdf&type=sheet&type=slides"
    for path in ("/", "/?q=lecture&page=2", "/?q=cafe", filtered, "/ranking", "/embed", "/docs"):
        page.goto(path)
        assert page.locator("html").evaluate("root => root.scrollWidth") == 320, path


def test_the_reference_tries_a_route(page):
    page.goto("/docs")
    section = page.locator("section#search")
    section.locator("[name=q]").fill("lecture")
    page.get_by_role("button", name="Try /search").click()
    expect(section.locator("pre")).to_contain_text('"total": 26')


def test_another_site_uses_the_form_and_if_allowed_the_api(browser, changing_campus, server):
    script = """url => fetch(url, {headers: {"X-Requested-With": "script"}})
        .then(response => response.json()).then(answer => answer.total, () => "withheld")"""
    with visiting(browser, server) as page, Site() as department:
        page.goto("/embed")
        page.get_by_label("Site", exact=True).select_option("Arts & Letters")
        page.get_by_role("button", name="Show").click()
        expect(page.locator("#snippet")).to_contain_text("Letters")
        department.pages["/"] = page.locator("#snippet").text_content()

        page.goto(department.url())
        assert page.evaluate(script, f"{server.url}/search?q=lecture") == "withheld"
        changing_campus.apply(f'cors_origins = "{department.url("")}"')
        assert page.evaluate(script, f"{server.url}/search?q=lecture") == 26

        page.get_by_role("searchbox").fill("campus")
        page.keyboard.press("Enter")
        expect(titles(page)).to_have_text(["Arts"])


def test_copy_takes_the_chosen_site_without_show(browser, server):
    permissions = ["clipboard-read", "clipboard-write"]
    with visiting(browser, server, permissions=permissions) as page:
        page.goto("/embed?domain=science")
        expect(page.get_by_label("Site", exact=True)).to_have_value("Science")
        for site, fields in (("Arts & Letters", ["Arts & Letters"]), ("All sites", [])):
            page.get_by_label("Site", exact=True).select_option(label=site)
            page.get_by_role("button", name="Copy").click()
            expect(page.locator("#copied")).to_have_text("Copied.")
            form = BeautifulSoup(page.evaluate("navigator.clipboard.readText()"), "lxml").form
            assert [each["value"] for each in form.select("[name=domain]")] == fields
            assert form["action"] == f"{server.url}/"
            expect(page.locator(".preview [name=domain]")).to_have_count(len(fields))


def test_a_mistyped_address_gets_a_page_to_search_from(browser, server):
    with visiting(browser, server) as page:
        assert page.goto("/search/for/this").status == 404
        expect(page.get_by_role("heading")).to_have_text("There is no such page")
        expect(page.locator(".box")).to_have_css("display", "flex")
        page.get_by_role("combobox").fill("odd")
        page.get_by_role("option", name="oddity").click()
        expect(page).to_have_url(f"{server.url}/?q=oddity")


def test_a_domain_in_another_case_is_one_filter(page):
    page.goto("/?q=lecture&domain=science&domain=SCIENCE")
    expect(page.locator(".side .name")).to_have_text(["All sites", "Arts & Letters", "Science"])
    expect(page.locator(".side [aria-current]")).to_have_text("Science 2")


def host_page(server, attributes=""):
    style = "body { font-family: monospace } a { color: rgb(1, 2, 3) } li, input { display: none }"
    widget = f"<quadrank-search {attributes}></quadrank-search>"
    return f"<style>{style}</style><script src={server.url}/widget.js defer></script>{widget}"


def test_the_widget_searches_inside_a_departments_page(browser, changing_campus):
    campus, server = changing_campus, changing_campus.server
    pin = f'[[pin]]\nqueries = "oddity"\nurl = "{campus.arts.url("/markup")}"\n'
    campus.apply(f"cors_sites = true\n{pin}")
    campus.science.pages.update(dict.fromkeys(["/find", "/find?q=oddity"], host_page(server)))
    with visiting(browser, server) as page:
        faults, box, titles = faults_of(page), page.get_by_role("combobox"), page.locator("h3")
        page.goto(campus.science.url("/find"))
        box.first.press_sequentially("lectu")
        expect(page.get_by_role("option", name="lecture", exact=True)).to_be_visible()
        with page.expect_request("**/search?*") as asked:
            page.keyboard.press("ArrowDown")
            page.keyboard.press("Enter")
        assert "prefer=Science" in asked.value.url
        query = {"q": "lecture", "order": "relevance", "prefer": "Science"}
        expect(titles).to_have_text(found(server, **query))
        expect(page.locator("h3 a").first).to_have_css("font-family", "monospace")
        expect(page.locator("h3 a").first).to_have_css("color", "rgb(1, 2, 3)")

        page.get_by_role("button", name="Next").click()
        expect(titles).to_have_text(found(server, **query, offset=10))
        page.get_by_label("Site").select_option("Science")
        expect(titles).to_have_text(found(server, **query, domain="Science"))
        page.go_back()
        expect(titles).to_have_text(found(server, **query, offset=10))

        page.goto(campus.science.url("/find?q=oddity"))
        expect(titles).to_have_text([campus.markup] * 2)
        expect(page.locator("li").filter(has_text="Recommended")).to_have_count(1)
        expect(page.locator("img")).to_have_count(0)
        assert [each for each in faults if "404" not in each] == []  # the site has no icon


def test_the_widget_offers_the_search_page_where_it_may_not_ask(browser, server):
    host = Site({"*": host_page(server, 'only="Science"')})
    with host, visiting(browser, server) as page:
        page.goto(host.url("/?q=lecture"))
        page.get_by_role("link", name="Try the search page").click()
        expect(titles(page)).to_have_text(found(server, q="lecture", domain="Science"))
