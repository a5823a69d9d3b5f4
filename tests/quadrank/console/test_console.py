"""Who gets into the console, and what its forms do, over HTTP."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from quadrank.console import account, history, overview, page, searches, sites
from tests.support.cli import PATIENCE, Quadrank, eventually
from tests.support.console import PASSWORD, Editor, add_user, serving_console
from tests.support.webserver import Site, status
from tests.support.workers import running_workers

ROUTES = [
    (method, route.path)
    for screen in (account, history, overview, page, searches, sites)
    for route in screen.router.routes
    for method in route.methods
]
PAGES = {"/": "<title>Home</title><a href=/a></a>", "/a": "<title>Aardvark</title><p>Burrow"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("console"))
    with Site(dict(PAGES)) as site:
        quadrank.configure(config := f'sites = ["{site.url()}"]\n')
        add_user(quadrank, "ada")
        with serving_console(quadrank, "--workers", 1, command="run") as server:
            server.quadrank, server.site, server.config = quadrank, site, config
            yield server


def leads_to_sign_in(editor, method="GET", path="/"):
    response = editor.request(method, path, data={"csrf": editor.token} if method == "POST" else {})
    is_refused = response.status_code == 303 and response.headers["Location"].startswith("sign-in")
    return is_refused and not response.text


def test_every_route_needs_a_session_that_has_not_expired(server):
    server.quadrank.configure(f'{server.config}[console]\nsession = "3s"\n')
    expired, began = Editor(server, "ada"), time.monotonic()
    server.quadrank.configure(server.config)
    forged = Editor(server)
    forged.http.cookies.update(dict.fromkeys(expired.http.cookies.keys(), "x" * 43))
    time.sleep(max(began + 3 - time.monotonic(), 0))
    assert len(ROUTES) > 15
    for editor in (Editor(server), forged, expired):
        assert [each for each in ROUTES if not leads_to_sign_in(editor, *each)] == []
    assert leads_to_sign_in(Editor(server), path="/openapi.json")
    assert server.site.host not in Editor(server).text("/sign-in")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "empty"},
    ],
)
def test_every_route_refuses_another_origin(server, headers):
    editor = Editor(server, "ada")
    for method, path in (*ROUTES, ("POST", "/sign-in")):
        response = editor.request(method, path, data={"csrf": editor.token}, headers=headers)
        assert response.status_code == 403, path
    assert editor.request("GET", "/", headers={"Origin": server.console}).status_code == 200


def test_a_form_needs_its_own_sessions_token_and_a_modest_size(server):
    editor, other = Editor(server, "ada"), Editor(server, "ada")
    for path in (path for method, path in ROUTES if method == "POST"):
        for form in ({}, {"csrf": other.token}, {"csrf": "é"}):
            assert editor.request("POST", path, data=form).status_code == 403, path
    assert editor.request("POST", "/pin", data={"q": "x" * 70_000}).status_code == 413


def test_the_public_port_has_none_of_it(server):
    editor = Editor(server, "ada")
    for path in (path for method, path in ROUTES if method == "POST"):
        assert editor.http.post(server.url + path, {"csrf": editor.token}).status_code == 405
    assert server.get("/changes").status == 404


def test_signing_in_and_out(server):
    editor = Editor(server)
    for target, led_to in {"sites": "sites", "//elsewhere.example": "./", "a:b": "./"}.items():
        response = editor.sign_in(" ADA ", next=target)
        assert response.headers["Location"] == led_to
    assert "httponly" in response.headers["Set-Cookie"].lower()
    editor = Editor(server, "ada")
    cookies = editor.http.cookies.copy()
    editor.request("POST", "/sign-out", data={"csrf": editor.token})
    editor.http.cookies = cookies
    assert leads_to_sign_in(editor)


def test_accounts_from_adding_to_removing(server):
    quadrank = server.quadrank
    assert "8 to" in quadrank("user", "add", "bo", stdin="short\n", status=2).stderr
    quadrank("user", "add", "bo", stdin=f"\ufeff{PASSWORD}\r\n")
    assert [each["name"] for each in quadrank.json("user", "list")["users"]] == ["ada", "bo"]
    editor, elsewhere = Editor(server, "bo"), Editor(server, "bo")
    assert "is changed" in editor.do("/password", old=PASSWORD, new="tea café", again="tea café")
    assert leads_to_sign_in(elsewhere)
    assert elsewhere.sign_in("bo", "tea cafe\u0301").status_code == 303
    stored = b"".join(each.read_bytes() for each in (quadrank.data / "changes").iterdir())
    assert b"$argon2id$" in stored and PASSWORD.encode() not in stored

    assert [Editor(server).sign_in("bo").status_code for _ in range(6)] == [401] * 5 + [429]
    assert Editor(server).sign_in("bo", "tea café").status_code == 429
    assert not leads_to_sign_in(Editor(server, "ada"))

    quadrank("user", "remove", "bo")
    assert leads_to_sign_in(editor)
    assert "no user" in quadrank("user", "remove", "bo", status=2).stderr


def test_editors_at_once_lose_nothing_and_each_change_is_undone_once(server):
    editors, url = [Editor(server, "ada") for _ in range(4)], server.site.url("/a")
    words = ["apple", "pear", "plum", "fig"]

    def pinned():
        return [word for word in words if server.json("/search", q=word)["pinned"]]

    def undo_buttons():
        return [
            each["value"]
            for each in editors[0].page("/changes").select("#history + ul [name=change]")
        ]

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda editor, word: editor.do("/pin", q=word, url=url), editors, words))
    assert pinned() == words
    latest = undo_buttons()[0]
    assert editors[0].do("/undo", change=latest) == "The change is undone."
    assert "meanwhile" in editors[1].do("/undo", change=latest)
    assert len(pinned()) == 3
    editors[1].do("/undo", change=undo_buttons()[0])
    assert pinned() == words

    assert "check it" in editors[0].do("/remove", url=f"{url}-mistyped")
    editors[0].do("/remove", url=url)
    assert pinned() == []
    editors[0].do("/restore", url=url)
    assert pinned() == words

    server.quadrank("remove", url, f"{url}-other")
    both = undo_buttons()[0]
    editors[0].do("/restore", url=url)
    editors[0].do("/remove", url=url)
    editors[1].do("/undo", change=both)
    assert pinned() == []
    editors[0].do("/restore", url=url)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"url": "javascript:alert(1)"}, "The address is wrong"),
        ({"url": "a.example", "until": "2001-01-01"}, "The last day has passed"),
        ({"url": "a.example", "title": "t" * 201}, "The title is longer than 200"),
        ({"url": "a.example", "queries": "?!"}, "holds no word"),
        ({"same": "alone, "}, "two words or phrases or more"),
    ],
)
def test_a_wrong_draft_is_explained_and_not_saved(server, form, cause):
    editor, revision = Editor(server, "ada"), server.json("/search", q="x")["revision"]
    assert cause in editor.text("/query", q="burrow", **form)
    assert cause in editor.do("/pin" if "url" in form else "/synonyms", q="burrow", **form)
    assert server.json("/search", q="x")["revision"] == revision


def test_stopping_anothers_run_then_a_failure_then_a_rollback(server):
    editor, site, released = Editor(server, "ada"), server.site, threading.Event()
    site.pages["/a"] = lambda _: released.wait(PATIENCE) and "<title>Aardvark</title><p>Termite"
    with server.quadrank.start("run") as run:
        form = eventually(lambda: editor.page("/").select_one("[name=run]"))
        assert "is in progress" in editor.do("/run")
        editor.do("/stop", run=form["value"])
        assert run.wait(PATIENCE) == 1
    released.set()
    assert "Ada stopped the run" in editor.text("/")

    editor.do("/run")
    eventually(
        lambda: (
            server.json("/search", q="termite")["total"] and "in progress" not in editor.text("/")
        )
    )
    assert "snapshot 1" in editor.do("/rollback", snapshot=1)
    assert server.json("/search", q="termite")["total"] == 0
    editor.do(
        "/undo", change=editor.page("/changes").select_one("#history + ul [name=change]")["value"]
    )
    assert server.json("/search", q="termite")["total"] == 1

    site.pages["/"] = status(404)
    editor.do("/run")
    text = eventually(lambda: "Some sites failed" in (text := editor.text("/")) and text)
    assert "Stale" in text and "404" in text
    assert not editor.page("/changes").select_one("#history + ul li").select("button")


def test_a_console_that_dies_is_replaced(server):
    children = psutil.Process(server.process.pid).children()
    next(each for each in children if "quadrank.console" in each.cmdline()).kill()
    assert "Overview" in Editor(server, "ada").text("/")


@pytest.mark.slow
def test_on_a_cluster_everything_is_kept_by_the_workers(quadrank, tmp_path):
    with Site(dict(PAGES)) as site, running_workers(quadrank, 3) as workers:
        config = workers.config([site.url()], "replicas = 2", "[search]\nlog = true")
        quadrank.configure(config)
        add_user(quadrank, "ada")
        with serving_console(quadrank) as server:
            editor = Editor(server, "ada")
            editor.do("/run")
            eventually(lambda: "Succeeded" in editor.text("/"))
            server.json("/search", q="anteater")
            editor.do("/synonyms", q="anteater", same="anteater, aardvark")
        elsewhere = Quadrank(tmp_path / "elsewhere")
        elsewhere.configure(config)
        with serving_console(elsewhere) as server:
            editor = Editor(server, "ada")
            assert "anteater Answered now" in editor.text("/searches")
            workers.kill(0)
            assert "1 of 3 workers does not answer. Search is whole" in editor.text("/")
            assert "Succeeded" in editor.text("/")
            assert "saved" in editor.do("/pin", q="mascot", url=site.url("/a"))
            assert server.json("/search", q="mascot")["pinned"][0]["title"] == "Aardvark"
            workers.kill(1, 2)
            assert "3 of 3 workers do not answer" in editor.text("/")
            assert "does not answer" in editor.do("/pin", q="other", url=site.url("/a"))


def test_a_finding_is_dismissed_for_good_until_that_is_undone(server):
    editor, url = Editor(server, "ada"), server.site.url("/a")
    (domain,) = server.quadrank.json("audit")["domains"]

    def listed():
        buttons = editor.page("/site", domain=domain["name"]).select("[action=dismiss] [name=url]")
        return [each["value"] for each in buttons]

    assert url in listed() and "Not checked" in editor.text("/site", domain=domain["name"])
    editor.do("/dismiss", domain=domain["name"], problem="dead end", url=url)
    assert (
        url not in listed() and url not in server.quadrank.json("audit")["domains"][0]["dead_ends"]
    )
    latest = editor.page("/changes").select_one("#history + ul [name=change]")["value"]
    editor.do("/undo", change=latest)
    assert url in listed()
