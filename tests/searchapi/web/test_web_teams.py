"""What the config changes while the server runs, and what other sites use."""

import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit
from xml.etree import ElementTree

from tests.support.cli import eventually

OPENSEARCH = "{http://a9.com/-/spec/opensearch/1.1/}"
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"/>'


def allowed(server, origin, path="/search?q=lecture"):
    return server.get(path, {"Origin": origin}).headers["Access-Control-Allow-Origin"]


def test_cors_follows_the_allow_list(changing_campus, server):
    origin = "https://www.example.edu"
    assert allowed(server, origin) is None
    changing_campus.apply(f'cors_origins = ["{origin}"]')
    assert allowed(server, origin) == allowed(server, origin, "/search") == origin
    assert allowed(server, origin + ".test") is allowed(server, "null") is None
    assert server.get("/search?q=lecture").headers["Vary"] == "Origin"
    changing_campus.apply('cors_origins = "*"', name="Open")
    assert allowed(server, "https://other.test") == "*"


def test_a_preflight_is_204_and_names_only_a_listed_origin(changing_campus, server):
    listed = "https://www.example.edu"
    changing_campus.apply(f'cors_origins = ["{listed}"]')
    for origin, named in ((listed, listed), ("https://other.test", None)):
        headers = {"Origin": origin, "Access-Control-Request-Method": "GET"}
        with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection:
            connection.request("OPTIONS", "/search?q=lecture", headers=headers)
            response = connection.getresponse()
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (204, named)


def test_name_logo_colour_and_order_apply_live(changing_campus, server):
    def stylesheet():
        return re.search(r'href="(static/site.css[^"]*)', server.get("/").text)[1]

    before = stylesheet()
    (changing_campus.quadrank.folder / "crest.svg").write_text(LOGO)
    search = 'logo = "crest.svg"\ncolour = "#1e4d2b"\npage_order = "relevance"'
    changing_campus.apply(search, name="R&D <search>")
    assert stylesheet() != before
    assert "--accent: #1e4d2b" in server.get(f"/{stylesheet()}").text
    logo = server.get("/" + re.search(r'class="logo" src="([^"]*)', server.get("/").text)[1])
    assert (logo.text, logo.headers.get_content_type()) == (LOGO, "image/svg+xml")
    assert "sandbox" in logo.headers["Content-Security-Policy"]
    assert re.search(r"aria-current[^>]*>Relevance", server.get("/?q=lecture").text)
    assert server.json("/search", q="lecture")["order"] == "pagerank"
    description = ElementTree.fromstring(server.get("/opensearch.xml").text)
    assert description.findtext(f"{OPENSEARCH}ShortName") == "R&D <search>"


def test_hidden_urls_and_synonyms_reach_the_pages_and_outlast_a_mistake(changing_campus, server):
    def state():
        return "/hall" in server.get("/ranking").text, "1 result" in server.get("/?q=lab").text

    assert state() == (True, False)
    changing_campus.apply('hidden = ["/hall"]\nsynonyms = [["lab", "laboratory"]]')
    assert state() == (False, True)
    changing_campus.configure("hidden = [")
    eventually(lambda: server.get("/") and "config is not applied" in server.process.output)
    assert state() == (False, True)


def search_template(server, headers=None):
    description = ElementTree.fromstring(server.get("/opensearch.xml", headers).text)
    return description.find(f"{OPENSEARCH}Url[@type='text/html']").get("template")


def test_opensearch_leads_to_results(server):
    path = search_template(server).removeprefix(server.url).replace("{searchTerms}", "lecture")
    assert "26 results" in server.get(path).text


def test_absolute_addresses_follow_a_proxy(server):
    forwarded = {
        "X-Forwarded-Proto": "https",
        "X-Forwarded-Host": "www.example.edu, inner",
        "X-Forwarded-Prefix": "/find/",
    }
    assert search_template(server, forwarded) == "https://www.example.edu/find/?q={searchTerms}"
    assert "https://www.example.edu/find/" in server.get("/embed", forwarded).text
    assert server.get("/opensearch.xml", {"X-Forwarded-Host": '"><b>'}).status == 400


def test_pages_link_only_relatively_so_that_a_path_prefix_works(server):
    for path in ("/", "/?q=lecture&page=2", "/ranking", "/embed", "/docs"):
        assert not re.findall(r'(?:href|src|action)="/[^"]*', server.get(path).text)
