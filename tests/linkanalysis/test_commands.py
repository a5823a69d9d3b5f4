"""`analyze`, `compare`, `audit` and `report --html`, through the real command."""

import base64
import csv
import io

import networkx as nx
import pytest
from lxml import html

from tests.linkanalysis.conftest import HOSTILE_TITLE, MOONS


@pytest.fixture(scope="module")
def reference(college):
    links = college.quadrank.table("links")
    return nx.DiGraph((row["source"], row["target"]) for row in links)


def test_degrees_with_their_figures(college, reference):
    host, plots = college.library.url("/"), college.quadrank.folder / "plots"
    found = college.quadrank.json("analyze", "degrees", "--host", host, "--plots", plots)
    assert (found["snapshot"], found["links"]) == (2, len(reference.edges))
    assert {row["url"]: row["degree"] for row in found["in"]["top"]} == {
        url: degree for url, degree in reference.in_degree if url.startswith(host)
    }
    assert found["out"]["whole"]["n"] == sum(degree > 0 for _, degree in reference.out_degree)
    with (plots / "in-degree.csv").open() as file:
        drawn = [int(r["degree"]) for r in csv.DictReader(file) for _ in range(int(r["pages"]))]
    assert drawn == sorted(degree for _, degree in reference.in_degree if degree)
    assert (plots / "in-degree.png").read_bytes().startswith(b"\x89PNG")


def test_levels_and_hits_print_tables(college, reference):
    rows = [line.split() for line in college.quadrank("analyze", "levels").stdout.splitlines()]
    assert rows[1][:2] == ["3", "2"]  # the two roots; an address has three dots
    hubs, _ = nx.hits(reference)
    best, shown = f"{max(hubs.values()):.9f}", college.quadrank("analyze", "hits").stdout
    tied = [url for url, score in hubs.items() if f"{score:.9f}" == best]
    assert any(f" 1  {best}  {url}\n" in shown for url in tied)


def test_a_crawl_is_clustered_unless_told_otherwise(college, reference):
    anchor = college.sky.url("/moons/io")
    sites = college.quadrank("analyze", "curvature", "--anchor", anchor)
    assert sites.stdout.startswith("2 home sites, 2 links, 1 co-link")
    assert "--by none" in sites.stderr
    pages = college.quadrank.json("analyze", "curvature", "--by", "none", "--threshold", 0.7)
    assert pages["mean"]["full"] == pytest.approx(nx.average_clustering(reference.to_undirected()))
    (group,) = pages["groups"]
    assert group["members"] == sorted(college.sky.url(f"/moons/{moon}") for moon in MOONS)
    assert set(group["terms"][:2]) == {"jupiter", "orbits"}


def test_the_figures_and_tables_of_the_papers(college, reference):
    quadrank, plots = college.quadrank, college.quadrank.folder / "papers"
    moons = [college.sky.url(f"/moons/{moon}") for moon in MOONS]
    rows = "".join(f"{url},{'inner' if n < 3 else 'outer'}\r\n" for n, url in enumerate(moons))
    (quadrank.folder / "labels.csv").write_text(f"\ufeffPage,Kind\r\n{rows}")
    options = "--by", "none", "--threshold", 0.7, "--labels", "labels.csv", "--nodes", "nodes.csv"
    anchors = "--anchor", moons[0], "--anchor", moons[1]
    found = quadrank.json("analyze", "curvature", *options, *anchors, "--plots", plots)
    assert (found["labelled"], found["agreement"], len(found["sweep"])) == (4, 0.75, 19)
    assert [each["name"] for each in found["anchors"]] == moons[:2]
    quadrank("analyze", "degrees", "--plots", plots)
    quadrank("analyze", "levels", "--plots", plots)

    def table(path):
        return list(csv.DictReader(path.read_text().splitlines()))

    nodes, full = table(quadrank.folder / "nodes.csv"), reference.to_undirected()
    assert {n["name"]: int(n["valence"]) for n in nodes} == dict(full.degree)
    assert {n["name"]: float(n["curvature"]) for n in nodes} == pytest.approx(nx.clustering(full))
    assert {n["name"]: n["level"] for n in nodes if n["group"] == "1"} == dict.fromkeys(moons, "5")
    degrees = sorted((degree for _, degree in reference.in_degree if degree), reverse=True)
    assert [int(row["degree"]) for row in table(plots / "in-degree-top.csv")] == degrees
    by_level = table(plots / "level-distributions.csv")
    assert sum(int(r["in_degree"]) * int(r["nodes"]) for r in by_level) == len(reference.edges)
    for one, other, kind in map(dict.values, table(plots / "curvature-links.csv")):
        directions = reference.has_edge(one, other) + reference.has_edge(other, one)
        assert directions == {"co-link": 2, "one-way": 1}[kind]


def test_compare_follows_a_page_that_moved(college):
    sky, library = college.sky.url, college.library.url
    found = college.quadrank.json("compare", "before", "2")
    (change,) = found["changes"]
    assert (change["new"], change["gone"]) == ([library("/maps")], [sky("/draft")])
    assert change["moved"] == [
        {"url": library("/shelves"), "to": library("/stacks"), "evidence": "redirect"}
    ]
    assert change["in_degree"]["risers"] == [{"url": library("/"), "before": 2, "after": 3}]
    assert "1 new, 1 gone, 1 moved" in college.quadrank("compare", "1", "2").stdout


def test_an_audit_finds_each_fault_and_sends_no_request(college):
    sky, library, requests = college.sky.url, college.library.url, len(college.sky.log)
    found = college.quadrank.json("audit", "--snapshot", "before")
    ours, theirs = found["domains"]
    broken = [(b["url"], b["template"], len(b["pages"])) for b in ours["broken_links"]]
    assert broken[0] == (sky("/events"), True, 10)
    assert sorted(broken[1:]) == sorted([(sky("/loop"), False, 1), (library("/closed"), False, 1)])
    chains = {chain["urls"][0]: chain for chain in ours["redirect_chains"]}
    assert chains[sky("/old")]["urls"] == [sky("/old"), library("/older"), library("/shelves")]
    assert "loop" in chains[sky("/loop")]["ends"]
    assert ours["dead_ends"] == ours["missing_titles"] == [sky("/untitled")]
    assert ours["duplicate_titles"] == [{"title": "Copy", "pages": [sky("/copy"), sky("/copy2")]}]
    assert ours["duplicate_pages"] == [[sky("/copy"), sky("/copy2")]]
    assert ours["sitemap_orphans"] == [sky("/orphan")]
    assert theirs["name"] == "library" and not any(list(theirs.values())[2:11])
    flow = {(each["source"], each["target"]): each["links"] for each in found["flow"]["between"]}
    assert flow == {("sky", "library"): 2, ("library", "sky"): 1}
    assert len(college.sky.log) == requests


def test_documents_are_checked_with_head_where_robots_txt_allows(college):
    requests, sheet = len(college.sky.log), college.quadrank.folder / "fix.csv"
    shown = college.quadrank("audit", "--check-documents", "--domain", "SKY", "--csv", sheet).stdout
    assert sorted((each.method, each.path) for each in college.sky.log[requests:]) == [
        ("GET", "/lost.pdf"),  # some servers answer 404 to every HEAD
        ("GET", "/robots.txt"),
        ("HEAD", "/lost.pdf"),
        ("HEAD", "/map.pdf"),
    ]
    assert "/lost.pdf  (HTTP 404" in shown and "2 documents checked, 1 not" in shown
    assert shown.count("/events") == 1
    with sheet.open() as file:
        broken = [row["url"] for row in csv.DictReader(file) if row["problem"] == "broken link"]
    assert (
        broken.count(college.sky.url("/events")) == broken.count(college.sky.url("/lost.pdf")) == 1
    )


def test_the_report_is_one_page_that_loads_and_runs_nothing(college):
    college.quadrank("report", "--html", "report.html")
    page = html.parse(college.quadrank.folder / "report.html").getroot()
    assert HOSTILE_TITLE in page.text_content()
    assert page.xpath("//sup") and "<sup>" not in page.text_content()
    assert not page.xpath("//script | //link | //iframe")
    assert all(source.startswith("data:image/svg") for source in page.xpath("//@src"))
    assert "Score in and between the domains" in page.xpath("//@alt")
    assert page.xpath("//section/@id")[0] == "first"
    assert all(len(each.text_content()) > 80 for each in page.xpath("//figcaption"))
    has_map = any("landscape" in title for title in page.xpath("//@alt"))
    assert has_map == bool(page.xpath("//table[@class='groups']"))
    assert {link[1:] for link in page.xpath("//nav//@href")} <= {*page.xpath("//@id")}
    (address,) = page.xpath("//article[starts-with(h3, 'sky')]/a[@download]/@href")
    sheet = csv.DictReader(io.StringIO(base64.b64decode(address.partition(",")[2]).decode()))
    assert college.sky.url("/orphan") in {row["url"] for row in sheet}


@pytest.mark.parametrize(
    ("call", "status", "cause"),
    [
        ("compare 1", 2, "two or more"),
        ("compare 1 1999", 1, "no snapshot 1999"),
        ("analyze curvature --threshold nan", 2, "from 0 to 1"),
        ("analyze hits --plots quadrank.toml", 2, "is a file"),
        ("analyze curvature --labels quadrank.toml", 2, "a name and its label"),
        ("report --domain sky", 2, "--html"),
        ("dismiss typo http://a.test/", 2, "broken-link"),
        ("dismiss dead-end http://a.test/ --undo", 2, "not dismissed"),
        ("what-if --add a.test --json", 2, "two URLs"),
        ("what-if", 2, "--add FROM TO"),
        ("what-if --add http://a.test/ http://b.test/", 2, "never seen"),
        ("export graph --format csv", 2, "one table"),
    ],
)
def test_a_wrong_call_gets_one_line(college, call, status, cause):
    (line,) = college.quadrank(*call.split(), status=status).stderr.splitlines()
    assert cause in line
