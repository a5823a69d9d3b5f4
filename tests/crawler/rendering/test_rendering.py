"""Pages that scripts build, read in a real Chromium. Every server is the test's own."""

import asyncio
import socket

import pytest

from tests.support.browser import needs_chromium
from tests.support.visiting import asynchronous, lone_visitor, visit_each, visit_one
from tests.support.webserver import (
    Response,
    Site,
    delayed,
    in_turn,
    other_loopback,
    plain,
    redirect,
    status,
)
from webcore.records import Outcome

pytestmark = needs_chromium

RENDER = {"render": True}


def app(script):
    show = "const show = text => root.insertAdjacentHTML('beforeend', `<p>${text}`);"
    get = "const get = (...all) => fetch(...all).then(r => r.text()).then(show, () => {});"
    return (
        f"<html lang=fr><title>App</title><div id=root></div><script>{show}{get}{script}</script>"
    )


def code(source):
    return plain(source, "text/javascript")


def test_text_links_and_redirects_are_read_after_the_scripts_ran():
    pages = {
        "/": app("get('/moved')") + "<script src=/app.js></script><noscript>No script</noscript>",
        "/app.js": code("document.title = 'Staff'"),
        "/moved": redirect("/data"),
        "/data": delayed(0.5, "<a href=ann>Zoë</a>".encode()),
        "/late": app("setTimeout(() => get('/data'), 4000); setInterval(() => fetch('/data'), 50)"),
        "/shadow": app("root.attachShadow({mode: 'closed'}).innerHTML = '<p>Inside'"),
        "/module": app("import('/module.js')") + "<script src=/app.js></script>",
        "/module.js": code("new Worker('/worker.js').onmessage = event => show(event.data)"),
        "/worker.js": code("postMessage('From a worker')"),
        "/router": app("history.replaceState(0, '', '/x/y'); show('<a href=z>é</a>')").encode(
            "cp1252"
        ),
        "/away": app("location.href = '/' + 'new'"),
        "/rude": app("alert(1); open('/new'); location.reload(); show('Still here')"),
        "/plain": "No script",
    }
    paths = ("/", "/late", "/shadow", "/module", "/router", "/rude", "/plain", "/away")
    with Site(pages) as site:
        found = dict(zip(paths, visit_each(site, *paths, domain=RENDER), strict=True))
    away = found.pop("/away")[0]
    assert (away.outcome, away.target) == (Outcome.REDIRECT, site.url("/new"))
    assert {path: (visit.reason, *page.text.blocks) for path, (visit, page) in found.items()} == {
        "/": ("", "Zoë"),
        "/late": ("", "Zoë"),
        "/shadow": ("", "Inside"),
        "/module": ("", "From a worker"),
        "/router": ("", "é"),
        "/rude": ("", "Still here"),
        "/plain": ("", "No script"),
    }
    home = found["/"][1]
    assert (home.text.title, home.text.language) == ("Staff", "fr")
    assert home.links.urls == [site.url("/ann")]
    assert site.url("/x/z") in found["/router"][1].links.urls
    assert [site.paths.count(each) for each in ("/", "/app.js", "/data", "/new")] == [1, 1, 2, 0]
    assert found["/plain"][0].etag and not found["/"][0].etag


def every_way_to_reach(base, udp_port):
    """Markup and scripts that would each send something to `base` in an ordinary browser."""
    ws, ice = base.replace("http", "ws"), f"127.0.0.1:{udp_port}"
    worker = f"URL.createObjectURL(new Blob([`new WebSocket('{ws}/ww'); fetch('{base}/x-w')`]))"
    rtc = (
        f"const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{ice}'}}]}});"
        "peer.createDataChannel('a'); peer.setLocalDescription()"
    )
    scripts = [
        f"fetch('{base}/x-fetch')",
        f"fetch('{base}/post', {{method: 'POST'}})",
        f"navigator.sendBeacon('{base}/beacon')",
        f"new WebSocket('{ws}/ws')",
        f"new EventSource('{base}/events')",
        f"new WebTransport('https://{ice}/')",
        f"new Worker({worker})",
        f"new SharedWorker({worker})",
        "navigator.serviceWorker.register('/sw.js')",
        f"new FontFace('f', 'url({base}/font)').load()",
        f"Object.assign(document.createElement('a'), {{href: '{base}/tab', target: 'b'}}).click()",
        rtc,
    ]
    links = ("preconnect", "dns-prefetch", "prefetch", "stylesheet", "icon", "manifest")
    rules = f'{{"prefetch": [{{"urls": ["{base}/rule"]}}], "prerender": [{{"urls": ["/pre"]}}]}}'
    return (
        app("show('Text')")
        + "".join(f"<script>{each}</script>" for each in scripts)
        + "".join(f"<link rel={each} href={base}/{each}>" for each in links)
        + f"<script type=speculationrules>{rules}</script><script src={base}/x-script></script>"
        + f"<img src={base}/img><video src={base}/video autoplay></video><embed src={base}/embed>"
        + f'<iframe src={base}/frame></iframe><iframe sandbox=allow-scripts srcdoc="'
        + f"<script>new WebSocket('{ws}/inner'); {rtc}</script>\"></iframe>"
    )


@pytest.mark.skipif(other_loopback() != "127.0.0.2", reason="127.0.0.2 is not an address here")
@pytest.mark.parametrize("is_allowed", [False, True])
@pytest.mark.slow
def test_the_browser_reaches_nothing_but_through_the_fetcher(is_allowed):
    with (
        Site(address="127.0.0.2") as other,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        Site() as site,
    ):
        udp.bind(("127.0.0.1", 0))
        markup = every_way_to_reach(other.url(""), udp.getsockname()[1])
        site.pages["/"] = markup + "<script>fetch('/hop')</script>"
        site.pages["/hop"] = redirect(other.url("/x-redirect"))
        allowed = ("127.0.0.2",) if is_allowed else ()
        visit, page = visit_one(site, domain=RENDER, allow_networks=allowed, connections=1)
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)
    assert page.text.blocks == ["Text"]
    assert site.paths == ["/robots.txt", "/", "/hop"]
    assert other.connections == is_allowed  # the fetcher's one
    if is_allowed:
        needed = {"/robots.txt", "/x-fetch", "/x-script", "/x-redirect"}
        assert needed <= set(other.paths) <= needed | {"/x-w"}
    else:
        assert visit.reason.startswith("it was rendered, but it did not get http://127.0.0.2")


def test_requests_keep_to_robots_exclusions_pacing_and_the_scope_of_credentials():
    with Site() as site, Site() as other:
        other.pages["/open"] = Response("Open", headers={"Access-Control-Allow-Origin": "*"})
        other.pages["/closed"] = "Not for other origins"
        calls = [f"get('/app/{n}')" for n in range(5)] + [
            *("get('/app/private')", "get('/app/logout')", "get('/outside')", "get('/app/hop')"),
            f"get('{other.url('/open')}', {{headers: {{'X-Key': 'public'}}}})",
        ]
        site.pages |= {
            "/robots.txt": plain("User-agent: *\nDisallow: /app/private"),
            "/app/": app(";".join(calls)),
            "/app/hop": redirect(other.url("/closed")),
            "*": "",
        }
        visit, page = visit_one(
            site,
            "/app/",
            domain=RENDER | {"basic_auth": ("a", "b"), "exclude": ("/app/logout",)},
            owns=lambda url: url.startswith(site.url("/app/")),
            rate=4,
        )
    assert page.text.blocks == ["Open"]
    assert "/app/private" not in site.paths and "/app/logout" not in site.paths
    assert "(and 1 more)" in visit.reason
    assert site.peak_rate() <= 4 < len(site.log)
    for request in site.log[1:]:
        assert ("authorization" in request.headers) == request.path.startswith("/app/")
    assert sorted(other.paths) == ["/closed", "/open", "/robots.txt"]
    assert not any("authorization" in request.headers for request in other.log)
    assert [each.headers.get("x-key") for each in other.log if each.path == "/open"] == ["public"]


@pytest.mark.slow
@asynchronous
@pytest.mark.slow
async def test_a_page_that_hangs_or_exhausts_memory_fails_alone(monkeypatch):
    monkeypatch.setattr("crawler.rendering.browser.MAX_PROCESS_BYTES", 400 << 20)
    monkeypatch.setattr("crawler.rendering.resources.MAX_REQUESTS", 5)
    monkeypatch.setattr("crawler.rendering.tab.MAX_DOM_CHARACTERS", 10_000)
    pages = {
        "/hang": app("for (;;);"),
        "/memory": app("for (const all = []; ; ) all.push(new Uint8Array(1e7).fill(1))"),
        "/huge": app("show('a'.repeat(20000))"),
        "/chatty": app("show('Chatty'); for (let n = 0; n < 50; n++) fetch('/n' + n)"),
        "/good": app("show('Good')"),
        "*": "",
    }
    with Site(pages) as site:
        async with lone_visitor(site.url(), domain=RENDER) as visitor:
            paths = ("/memory", "/huge", "/chatty", "/good")
            memory, huge, chatty, good = await asyncio.gather(
                *(visitor.visit(site.url(path)) for path in paths)
            )
            with monkeypatch.context() as patch:
                patch.setattr("crawler.rendering.tab.SCRIPT_SECONDS", 1)
                hang = await visitor.visit(site.url("/hang"))
            after = await visitor.visit(site.url("/good"))
    for (visit, _), cause in ((memory, "memory"), (huge, "10,000"), (hang, "still running")):
        assert visit.outcome is Outcome.FAILED and cause in visit.reason
    assert good[1].text.blocks == after[1].text.blocks == ["Good"]
    assert chatty[1].text.blocks == ["Chatty"] and "5 requests" in chatty[0].reason
    assert sum(path.startswith("/n") for path in site.paths) == 5


def test_a_page_left_empty_by_a_passing_failure_has_failed():
    shell = app("fetch('/data').then(r => r.ok && show('Text'))")
    with Site({"/": shell, "/data": in_turn(status(500), status(404))}) as site:
        (passing, _), (lasting, _) = visit_each(site, "/", "/", domain=RENDER, retries=0)
    assert passing.outcome is Outcome.FAILED
    assert (lasting.outcome, lasting.needs_scripts) == (Outcome.PAGE, True)
    assert lasting.reason == (
        f"it is empty even after its scripts ran; it did not get {site.url('/data')}: "
        "HTTP 404 Not Found"
    )
