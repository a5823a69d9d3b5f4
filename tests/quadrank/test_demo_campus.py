"""The sample campus, as a crawl that shares no code with ours sees it."""

import re
import socket
import subprocess
import sys
from collections import deque
from dataclasses import dataclass, field
from urllib.error import HTTPError, URLError
from urllib.parse import urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener
from urllib.robotparser import RobotFileParser

import pytest
from bs4 import BeautifulSoup

from quadrank.demo import HOST_COUNT, domains, serving
from webcore.config import check_settings
from webcore.errors import QuadrankError, UsageError
from webcore.settings import Settings


class NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


OPENER = build_opener(ProxyHandler({}), NoRedirects)


def get(url, method="GET", **headers):
    try:
        response = OPENER.open(Request(url, headers=headers, method=method), timeout=30)
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


@dataclass
class Visit:
    depth: int
    status: int = 0
    body: bytes = b""
    redirect: tuple | None = None  # its kind and its target
    links: set = field(default_factory=set)
    text: str = ""
    noindex: bool = False
    blocked: bool = False


def visit(url, depth):
    status, headers, body = get(url)
    seen = Visit(depth, status, body)
    if "Location" in headers:
        seen.redirect = (status, urljoin(url, headers["Location"]))
    elif status == 200 and headers.get_content_type() == "text/html":
        soup = BeautifulSoup(body, "lxml")
        meta = soup.find("meta", attrs={"http-equiv": "refresh"})
        if "Refresh" in headers:
            seen.redirect = ("header", urljoin(url, headers["Refresh"].partition("url=")[2]))
        elif meta:
            seen.redirect = ("meta", urljoin(url, meta["content"].partition("url=")[2]))
        elif soup.script:
            seen.redirect = ("script", re.search('location = "(.*)"', soup.script.string)[1])
        else:
            seen.links = {urljoin(url, anchor["href"]) for anchor in soup.find_all("a")}
            seen.text = soup.main.get_text(" ")
            seen.noindex = bool(soup.find("meta", attrs={"name": "robots", "content": "noindex"}))
    return seen


@pytest.fixture(scope="module")
def roots():
    with serving() as departments:
        check_settings(Settings(domains=departments))
        yield {department.name: department.root for department in departments}


@pytest.fixture(scope="module")
def web(roots):
    robots = {}
    for root in roots.values():
        rules = robots[urlsplit(root).netloc] = RobotFileParser()
        rules.parse(get(urljoin(root, "/robots.txt"))[2].decode().splitlines())
    visits, queue = {}, deque((root, 0) for root in roots.values())
    while queue:
        url, depth = queue.popleft()
        rules = robots.get(urlsplit(url).netloc)
        if url in visits or rules is None:
            continue
        allowed = rules.can_fetch("test", url)
        seen = visits[url] = visit(url, depth) if allowed else Visit(depth, blocked=True)
        if seen.redirect:
            queue.appendleft((seen.redirect[1], depth))
        queue.extend((target, depth + 1) for target in sorted(seen.links))
    return visits


@pytest.fixture(scope="module")
def pages(web):
    return {url: seen for url, seen in web.items() if seen.text}


def owner(url, roots):
    return max((r for r in roots.values() if url.startswith(r)), key=len, default=None)


def test_eight_departments_have_pages_and_link_to_each_other(roots, pages):
    assert len(roots) == 8
    assert 400 < len(pages) < 1000
    for root in roots.values():
        own = [seen for url, seen in pages.items() if owner(url, roots) == root]
        reached = {owner(target, roots) for seen in own for target in seen.links}
        assert len(own) > 50
        assert len(reached - {root, None}) >= 4


def test_one_department_is_a_folder_of_anothers_host(roots):
    assert roots["Psychology"] == roots["Biology"] + "psychology/"
    assert len({urlsplit(root).port for root in roots.values()}) == HOST_COUNT


def test_every_kind_of_redirect_leads_to_a_page(web, pages):
    redirects = [seen.redirect for seen in web.values() if seen.redirect]
    assert {kind for kind, _ in redirects} == {301, 302, 303, 307, 308, "header", "meta", "script"}
    assert all(target in pages for _, target in redirects)


def test_pdfs_have_a_correct_cross_reference_table(web):
    pdfs = [seen.body for url, seen in web.items() if url.endswith(".pdf")]
    assert len(pdfs) > 50
    for pdf in pdfs:
        table = pdf[int(pdf.split()[-2]) :]
        assert pdf.startswith(b"%PDF-") and table.startswith(b"xref")
        offsets = re.findall(rb"(\d{10}) 00000 n", table)
        assert [pdf[int(at) :][:7] for at in offsets] == [b"%d 0 obj" % n for n in range(1, 6)]


def test_a_pair_links_only_to_itself_and_is_entered_at_one_side(roots, pages):
    wave, particle = (f"{roots['Physics']}exhibit/{name}.html" for name in ("wave", "particle"))
    assert (pages[wave].links, pages[particle].links) == ({particle}, {wave})
    assert {url for url, seen in pages.items() if particle in seen.links} == {wave}
    assert wave in pages[roots["Physics"]].links


def test_each_department_has_a_dead_end(roots, pages):
    dead_ends = [url for url, seen in pages.items() if not seen.links]
    assert {owner(url, roots) for url in dead_ends} == set(roots.values())


def test_twins_have_the_same_content(roots, web):
    home = roots["Biochemistry"]
    assert web[home].body == web[home + "index.html"].body == web[home + "?view=print"].body


def test_a_few_urls_are_broken_blocked_unlisted_or_too_deep(roots, web):
    assert sorted(seen.status for seen in web.values() if seen.status >= 400) == [404, 404, 410]
    assert [url for url, seen in web.items() if seen.blocked] == [roots["Biology"] + "staff/"]
    assert sum(seen.noindex for seen in web.values()) == 1
    assert [seen.depth for seen in web.values() if seen.depth > 5] == [6]


def test_the_sitemap_names_one_page_that_nothing_links_to(roots, pages):
    robots = get(roots["Statistics"] + "robots.txt")[2].decode()
    sitemap = BeautifulSoup(get(re.search(r"Sitemap: (\S+)", robots)[1])[2], "xml")
    (orphan,) = {loc.string for loc in sitemap.find_all("loc")} - set(pages)
    assert get(orphan)[0] == 200


def test_there_is_something_to_search_for(roots, pages):
    quantum = {owner(url, roots) for url, seen in pages.items() if "quantum" in seen.text.lower()}
    assert len(quantum) >= 5
    course = pages[roots["Computer Science"] + "courses/cs-455.html"]
    assert "CS-455: Distributed Systems" in course.text


def test_an_unchanged_page_is_not_sent_again(roots):
    root = roots["Physics"]
    tag = get(root)[1]["ETag"]
    assert get(root, **{"If-None-Match": tag})[::2] == (304, b"")
    assert get(root + "news/", **{"If-None-Match": tag})[0] == 200
    assert get(root, "POST")[0] == 405


def test_the_campus_is_the_same_in_every_process():
    program = (
        "from quadrank.demo.campus import *; import hashlib;"
        "campus = build_campus(origins_of('campus.test', ports_from(8100)));"
        "print(hashlib.sha256(repr(campus).encode()).hexdigest())"
    )
    digests = {
        subprocess.check_output([sys.executable, "-c", program], env={"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    }
    assert len(digests) == 1


def test_consecutive_ports_are_advertised_under_another_name_and_freed():
    for first_port in range(21000, 22000, HOST_COUNT):
        try:
            with serving("127.0.0.1", first_port, "campus.test") as departments:
                about = get(f"http://127.0.0.1:{first_port}/about/")[2]
            break
        except QuadrankError:
            continue
    assert departments == domains("campus.test", first_port)
    assert b'href="http://campus.test:' in about and b"127.0.0.1" not in about
    with pytest.raises(URLError):
        get(f"http://127.0.0.1:{first_port}/")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(QuadrankError, match=f"port {port} .* in use"), serving(first_port=port):
            pass


def test_ports_past_the_last_are_refused():
    with pytest.raises(UsageError, match="7 ports in a row"):
        domains("campus.test", 65533)
