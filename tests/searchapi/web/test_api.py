import json
import random
from itertools import combinations

import pytest
from prometheus_client.parser import text_string_to_metric_families


def urls(results):
    return [each["url"] for each in results]


def test_search_is_in_score_order_and_pages_without_gaps(server):
    whole = server.json("/search", q="the lecture", limit=100)
    assert (whole["total"], whole["partial"], whole["ignored"]) == (26, False, ["the"])
    assert whole["counts"] == {"Arts & Letters": 24, "Science": 2}
    scores = [each["score"] for each in whole["results"]]
    assert scores == sorted(scores, reverse=True)
    pages = [server.json("/search", q="lecture", offset=n)["results"] for n in (0, 10, 20, 30)]
    assert [url for page in pages for url in urls(page)] == urls(whole["results"])


def test_search_answers_as_the_command_does(served_campus, server):
    options = ("--order", "relevance", "--limit", 3, "--offset", 1)
    printed = served_campus.quadrank.json("search", "lecture", *options)
    assert server.json("/search", q="lecture", order="relevance", limit=3, offset=1) == printed


def test_domains_filter_and_may_repeat(server):
    assert server.json("/search", q="lecture", domain="science")["total"] == 2
    assert server.json("/search", q="lecture", domain=["Science", "Arts & Letters"])["total"] == 26
    assert server.json("/suggest", q="lect", domain="Arts & Letters")["suggestions"] == ["lecture"]
    assert {each["domain"] for each in server.json("/top", domain="Science")["top"]} == {"Science"}


def test_blank_and_unknown_parameters_count_as_absent(server):
    plain = server.json("/search", q="lecture")
    assert server.json("/search", q="lecture", domain="", order="", limit=" ", _="1") == plain
    assert server.json("/search", q=["lecture", ""], limit="1e1") == plain


def test_explanations_come_only_on_request(server):
    assert "explanation" not in server.json("/search", q="lecture")["results"][0]
    best = server.json("/search", q="lecture", explain="true")["results"][0]
    assert sum(best["explanation"].values()) == pytest.approx(best["score"])


def test_matches_count_code_points(server):
    (result,) = server.json("/search", q="cafe")["results"]
    assert [result["snippet"][start:end] for start, end in result["matches"]] == ["Café"]


def test_top_and_stats_describe_the_whole_graph(server):
    top, stats = server.json("/top")["top"], server.json("/stats")
    assert (stats["pages"], stats["documents"], len(top)) == (29, 1, 30)
    assert sum(each["score"] for each in top) == pytest.approx(1)
    assert top == sorted(top, key=lambda each: (-each["score"], each["url"]))
    assert server.json("/top", limit=2, offset=3)["top"] == top[3:5]


@pytest.mark.parametrize("path", ["/stats", "/metrics", "/top", "/ranking", "/?q=campus"])
def test_no_secret_is_public(served_campus, server, path):
    addresses, secret = json.loads((served_campus.quadrank.data / "serving").read_text())
    text = server.get(path).text
    assert not [each for each in (*addresses, secret, served_campus.password) if each in text]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/search", 400, "q is empty"),
        ("/search?q=", 400, "q is empty"),
        ("/search?q=+%09", 400, "q is empty"),
        ("/search?q=a&q=b", 400, "q is given 2 times"),
        ("/search?q=" + "x" * 501, 400, "500 characters"),
        ("/search?q=" + "x+" * 33, 400, "32 words"),
        ("/search?q=x&limit=0", 400, "from 1 to 100"),
        ("/search?q=x&limit=101", 400, "from 1 to 100"),
        ("/search?q=x&limit=ten", 400, "limit must be a whole number"),
        ("/search?q=x&offset=10001", 400, "from 0 to 10000"),
        ("/search?q=x&offset=" + "9" * 5000, 400, "from 0 to 10000"),
        ("/search?q=x&order=best", 400, "date or pagerank or relevance"),
        ("/search?q=x&type=doc", 400, "html or pdf or sheet or slides or text or word"),
        ("/search?q=x&explain=perhaps", 400, "true or false"),
        ("/search?q=x&explain=yes", 400, "true or false"),
        ("/search?q=x" + "&domain=Science" * 500, 400, "500 parameters"),
        ("/search?q=x&domain=Law", 404, "Arts & Letters, Science"),
        ("/search?q=x&snapshot=7", 404, "no snapshot 7"),
        ("/stats?snapshot=" + "9" * 5000, 404, "no snapshot"),
        ("/stats?snapshot=%0A%1B", 404, "no snapshot"),
        ("/suggest?q=x&limit=21", 400, "from 1 to 20"),
        ("/top?limit=10001", 400, "from 1 to 10000"),
        ("/nowhere", 404, "/docs"),
        ("/static/nothing.css", 404, "no such file"),
        ("/logo", 404, "no logo"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_one_line_with_its_cause(server, path, status, cause):
    response = server.get(path)
    detail = json.loads(response.text)["detail"]
    assert response.status == status
    assert cause in detail and detail.isprintable()


def test_the_limits_themselves_are_allowed(server):
    assert server.json("/search", q="x" * 500, limit=100, offset=10_000)["total"] == 0
    assert server.json("/search", q="lecture " * 32)["total"] == 26


def test_no_mix_of_operators_and_odd_characters_is_refused(server):
    pieces = ["lecture", "lect", "the", "OR", "site:", "Science", "café", "🍰", "İ", "ß", "\u0301"]
    pieces += [*' "-*:.+#<&%/“', " ", " ", "\x00", "\n", "\u202e", "\ufdfa"]
    choose = random.Random(1)
    for _ in range(100):
        query = "".join(choose.choices(pieces, k=choose.randint(2, 8))) + choose.choice("e*")
        order = choose.choice(["pagerank", "relevance"])
        for path in ("/search", "/suggest", "/"):
            assert server.get(path, q=query, order=order).status == 200, (path, query)


def scrape(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


def test_metrics_count_requests_by_route_and_describe_the_snapshot(server):
    before = scrape(server)
    for path in ("/search?q=lecture", "/search?q=hall", "/search", "/static/site.css", "/x", "/y"):
        server.get(path)
    after = scrape(server)

    def growth(*key):
        return after[key] - before.get(key, 0)

    requests = "quadrank_http_requests_total"
    assert (growth(requests, "/search", "200"), growth(requests, "/search", "400")) == (2, 1)
    assert (growth(requests, "/static/{name}", "200"), growth(requests, "other", "404")) == (1, 2)
    assert growth("quadrank_http_request_duration_seconds_count", "/search") == 3
    assert after["quadrank_snapshot",] == after["quadrank_workers_up",] == 1
    assert after["quadrank_domain_pages", "Science"] == 2
    assert after["quadrank_domain_stale", "Science"] == 0


def test_every_combination_of_parameters_is_validated_alike(server):
    """There are more combinations than a route keeps handlers for."""
    defaults = {"order": "pagerank", "limit": 10, "offset": 0, "explain": "false"}
    defaults |= {"match": "exact", "correct": "true", "snapshot": 1}
    plain = server.json("/search", q="lecture")
    for size in range(len(defaults) + 1):
        for given in map(dict, combinations(defaults.items(), size)):
            assert server.json("/search", q="lecture", **given) == plain
    assert "after must be a day" in server.get("/search", q="a", after="x", **defaults).text
    assert "given 2 times" in server.get("/search", q="a", prefer=["x", "y"], **defaults).text
