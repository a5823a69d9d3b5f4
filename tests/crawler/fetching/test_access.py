"""Certificates, proxies, headers and passwords."""

import datetime
import select
import socket
import ssl

import pytest

from crawler.auth import DomainAuth
from tests.support.visiting import asynchronous, lone_visitor, visit_each, visit_one
from tests.support.webserver import (
    Misbehaviour,
    Site,
    certificate_for,
    closed_port,
    endless,
    head,
    redirect,
    status,
)
from webcore.errors import UsageError
from webcore.records import Outcome
from webcore.settings import Domain

SECRETS = {"headers": (("X-Key", "k"),), "basic_auth": ("jö", "pa:ss")}


def trusting(authority):
    return {"ca_pem": "# Zertifikat für das Intranet\n" + authority.cert_pem.bytes().decode()}


def test_a_private_authority_must_be_named(authority):
    with Site({"/": "<p>Hello"}, tls=certificate_for(authority, "127.0.0.1")) as site:
        refused, _ = visit_one(site)
        assert visit_one(site, domain=trusting(authority))[0].outcome is Outcome.PAGE
    assert refused.outcome is Outcome.FAILED
    assert refused.reason == (
        "the certificate of 127.0.0.1 is not valid: unable to get local issuer certificate; "
        "the server may have left out its intermediate certificate, "
        "or for a private authority, set ca_file"
    )


@pytest.mark.parametrize(
    ("name", "year", "fault"), [("other.test", 2999, "mismatch"), ("127.0.0.1", 2001, "expired")]
)
def test_a_bad_certificate_is_reported_by_name(authority, name, year, fault):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, not_after=datetime.datetime(year, 1, 1)).configure_cert(context)
    with Site(tls=context) as site:
        visit, _ = visit_one(site, domain=trusting(authority))
    assert (visit.outcome, site.log) == (Outcome.FAILED, [])
    assert fault in visit.reason


def test_a_failed_handshake_is_reported():
    with Site(tls=ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)) as site:
        visit, _ = visit_one(site)
    assert visit.reason.startswith("the TLS handshake with 127.0.0.1 failed")


def test_an_abandoned_download_over_tls_does_not_stay_open(authority):
    pages = {"*": endless(bytes(4096), "video/mp4", pause=0.01), "/robots.txt": status(404)}
    with Site(pages, tls=certificate_for(authority, "127.0.0.1")) as site:
        results = visit_each(site, "/a", "/b", "/c", domain=trusting(authority), connections=1)
    assert [visit.outcome for visit, _ in results] == [Outcome.DOCUMENT] * 3
    assert site.peak_connections == 1


@asynchronous
async def test_a_file_without_certificates_is_a_usage_error():
    with pytest.raises(UsageError, match="holds no certificate"):
        lone_visitor("https://uni.test/", domain={"ca_pem": "hello"})


@asynchronous
async def test_secrets_go_to_the_domain_alone():
    with Site() as other, Site({"/robots.txt": redirect(other.url("/robots.txt"))}) as site:
        async with lone_visitor(site.url("/mine/"), domain=SECRETS) as visitor:
            for url in (site.url("/mine/"), site.url("/theirs/"), other.url("/mine/")):
                await visitor.visit(url)
    sent = {r.path: (r.headers.get("x-key"), r.headers.get("authorization")) for r in site.log}
    secrets = "k", "Basic asO2OnBhOnNz"
    assert sent == {"/robots.txt": secrets, "/mine/": secrets, "/theirs/": (None, None)}
    assert other.paths == ["/robots.txt", "/mine/"]
    assert not any({"x-key", "authorization"} & request.headers.keys() for request in other.log)


@pytest.mark.parametrize(
    ("root", "scope", "url", "sent"),
    [
        ("https://uni.test/", (), "https://www.uni.test/a", True),
        ("https://uni.test/", (), "http://uni.test/a", False),
        ("http://uni.test:8080/", (), "https://uni.test:8443/a", True),
        ("https://uni.test/", (), "https://moved-to.test/", False),
        ("https://uni.test/", ("*.uni.test",), "https://lab.uni.test/", True),
    ],
)
def test_secrets_follow_neither_a_downgrade_nor_a_move(root, scope, url, sent):
    auth = DomainAuth(Domain("uni", root, scope, **SECRETS), lambda url: True, [root])
    assert bool(auth.for_page(url)) == bool(auth.for_site_file(url)) == sent


@pytest.mark.parametrize("path", ["/robots.txt", "/sitemap.xml", "/theirs/sitemap.xml"])
def test_on_a_shared_host_secrets_stay_inside_the_folder(path):
    roots = ["http://uni.test/mine/", "http://uni.test/theirs/"]
    auth = DomainAuth(Domain("uni", roots[0], **SECRETS), lambda url: "mine" in url, roots)
    assert auth.for_site_file(f"{roots[0]}sitemap.xml")
    assert not auth.for_site_file(f"http://uni.test{path}")


def tunnel_to(site):
    def act(client, stopping):
        with socket.create_connection((site.address, site.port)) as server:
            client.sendall(head(200, {}))
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)

    return Misbehaviour(act)


def test_https_is_tunnelled_and_each_side_sees_only_its_own_password(authority):
    with (
        Site({"/": "<p>Hello"}, tls=certificate_for(authority, "127.0.0.1")) as site,
        Site({"*": tunnel_to(site)}) as proxy,
    ):
        settings = {"proxy": f"http://me:pw@127.0.0.1:{proxy.port}", **SECRETS}
        assert visit_one(site, domain=settings | trusting(authority))[0].outcome is Outcome.PAGE
    (connect,) = proxy.log
    assert (connect.method, connect.headers["proxy-authorization"]) == ("CONNECT", "Basic bWU6cHc=")
    assert not {"x-key", "authorization"} & connect.headers.keys()
    assert "proxy-authorization" not in site.log[-1].headers


def test_trouble_with_the_proxy_is_called_that(authority):
    with Site(tls=certificate_for(authority, "127.0.0.1")) as site:
        with Site({"*": status(407)}) as proxy:
            visit, _ = visit_one(site, domain={"proxy": proxy.url("")})
        assert visit.reason == "the proxy answered HTTP 407 Proxy Authentication Required"
        port = closed_port()
        visit, _ = visit_one(site, domain={"proxy": f"http://me:pw@127.0.0.1:{port}"})
        assert visit.reason == f"the connection to the proxy 127.0.0.1:{port} was refused"


def test_proxy_variables_are_ignored(monkeypatch):
    with Site() as proxy, Site({"/": "<p>Hello"}) as site:
        monkeypatch.setenv("http_proxy", proxy.url())
        monkeypatch.setenv("no_proxy", "")
        assert visit_one(site)[0].outcome is Outcome.PAGE
    assert proxy.log == []
