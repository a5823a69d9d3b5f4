"""Servers, certificates and cookies as they are found in the wild."""

import shutil
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import certifi
import pytest

from crawler.tls import client_context
from tests.support.cli import eventually
from tests.support.visiting import asynchronous, lone_visitor, visit_each, visit_one
from tests.support.webserver import Response, Site, certificate_for, closed_port, raw
from webcore.records import Outcome
from webcore.urls import canonical

APACHE = shutil.which("apache2") or shutil.which("apache2", path="/usr/sbin")
MODULES = Path("/usr/lib/apache2/modules")
HELLO = {"/": "<p>Hello"}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["deflate DEFLATE", "brotli BROTLI_COMPRESS"], ids=["gzip", "br"])
def apache(request):
    """A folder, and the URL at which Apache serves it compressed."""
    if not (APACHE and MODULES.exists()):
        pytest.skip("Debian's apache2-bin is not installed")
    (module, output_filter), port = request.param.split(), closed_port()
    with tempfile.TemporaryDirectory() as name:  # not in tmp_path, which Apache's user cannot read
        (folder := Path(name)).chmod(0o755)
        modules = ("mpm_event", "authz_core", module)
        lines = [f"LoadModule {each}_module {MODULES}/mod_{each}.so" for each in modules]
        lines += [
            f"Listen 127.0.0.1:{port}",
            "ServerName localhost",
            "User nobody",
            "Group nogroup",
        ]
        lines += [f"DocumentRoot {folder}", "PidFile pid", "ErrorLog log"]
        (folder / "conf").write_text("\n".join([*lines, f"SetOutputFilter {output_filter}", ""]))
        command = [APACHE, "-d", folder, "-f", "conf", "-DFOREGROUND"]
        with subprocess.Popen(command, start_new_session=True) as server:
            try:
                assert eventually(lambda: is_listening(port) or server.poll()) is True
                yield folder, f"http://127.0.0.1:{port}/"
            finally:
                server.terminate()


@asynchronous
async def test_apache_answers_304_for_a_compressed_page(apache):
    folder, root = apache
    (folder / "page").write_text("<html><p>" + "Hello " * 100)
    async with lone_visitor(root) as visitor:
        first, _ = await visitor.visit(f"{root}page")
        second, _ = await visitor.visit(f"{root}page", first)
        (folder / "page").write_text("<html><p>" + "Changed " * 100)
        third, _ = await visitor.visit(f"{root}page", second)
    assert first.etag.endswith(('-gzip"', '-br"'))
    assert (first.status, second.status, third.status) == (200, 304, 200)


@pytest.fixture(scope="module")
def home_made(tmp_path_factory):
    """An authority and an RSA certificate, made by the commands that every guide gives."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("openssl")
    (folder / "ext").write_text("subjectAltName=IP:127.0.0.1")
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=Campus -keyout ca.key -out ca.pem",
        "req -newkey rsa:2048 -nodes -subj /CN=site -keyout site.key -out site.csr",
        "x509 -req -in site.csr -CA ca.pem -CAkey ca.key -set_serial 2 -extfile ext -out site.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("ciphers", ["DEFAULT", "AES128-GCM-SHA256", "AES256-SHA"])
def test_a_plain_openssl_authority_and_rsa_key_exchange_work(home_made, ciphers):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(home_made / "site.pem", home_made / "site.key")
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(ciphers)
    with Site(HELLO, tls=context) as site:
        visit, _ = visit_one(site, domain={"ca_pem": (home_made / "ca.pem").read_text()})
    assert (visit.outcome, visit.reason) == (Outcome.PAGE, "")


def test_an_issuing_authority_serves_as_ca_file(authority):
    issuer = authority.create_child_ca()
    with Site(HELLO, tls=certificate_for(issuer, "127.0.0.1")) as site:
        visit, _ = visit_one(site, domain={"ca_pem": issuer.cert_pem.bytes().decode()})
    assert visit.outcome is Outcome.PAGE


def test_a_missing_intermediate_is_named(authority, tmp_path):
    leaf = authority.create_child_ca().issue_cert("127.0.0.1")
    (tmp_path / "pem").write_bytes(leaf.private_key_pem.bytes() + leaf.cert_chain_pems[0].bytes())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem")
    with Site(HELLO, tls=context) as site:
        visit, _ = visit_one(site, domain={"ca_pem": authority.cert_pem.bytes().decode()})
    assert "left out its intermediate certificate" in visit.reason


def test_a_system_without_authorities_gets_those_of_certifi(monkeypatch, tmp_path):
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "missing"))
    assert not ssl.create_default_context().get_ca_certs()
    expected = ssl.create_default_context(cafile=certifi.where()).get_ca_certs()
    assert len(client_context.__wrapped__("").get_ca_certs()) == len(expected) > 100


def test_a_cookie_domain_may_be_in_capitals():
    pages = {"/": Response("<p>Hello", headers={"Set-Cookie": "Seen=Yes; DOMAIN=.UNI.Test"})}
    with Site(pages, host="www.uni.test") as site:
        visit_each(site, "/", "/next", resolve=(f"*:{site.port}:127.0.0.1",))
    assert site.log[-1].headers["cookie"] == "Seen=Yes"


@pytest.mark.parametrize("name", ["Straße.test", "σοφός.test"])
def test_resolve_spells_a_name_as_its_url_does(name):
    with Site(HELLO) as site:
        url = canonical(f"http://{name}:{site.port}/")
        visit, _ = visit_one(site, url, resolve=(f"{name}:{site.port}:127.0.0.1",))
    assert visit.outcome is Outcome.PAGE


def test_early_hints_may_come_before_a_sloppy_head():
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"
    with Site({"/": raw(2 * hints + b"HTTP/1.1 200 OK\r\nA stray line\r\n\r\n<p>Hi")}) as site:
        assert visit_one(site)[1].text.blocks == ["Hi"]
