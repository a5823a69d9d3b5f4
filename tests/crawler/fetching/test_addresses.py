"""The address guard: as a function, with made-up lookups, and against servers on loopback."""

import socket
from ipaddress import ip_address

import pytest

from crawler.addresses import Override, parse_network, parse_resolve, refusal
from crawler.dns import AddressRefused, GuardedResolver
from tests.support.visiting import asynchronous, lone_visitor, visit_one
from tests.support.webserver import Site, redirect
from webcore.errors import UsageError
from webcore.records import Outcome
from webcore.settings import CrawlSettings

KINDS = {
    "loopback": "127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: ::ffff:127.0.0.1 64:ff9b::7f00:1",
    "private": "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 fd00::1 fec0::1 2002:a00:1::",
    "link-local": "169.254.1.1 fe80::1 ::ffff:169.254.1.1",
    "reserved": "224.0.0.1 255.255.255.255 ff02::1 ::10.0.0.1",
}


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind, texts in KINDS.items() for text in texts.split()]
)
def test_an_address_that_is_not_public_needs_a_setting(kind, text):
    address = ip_address(text)
    assert f"is a {kind} address; add it to allow_networks" in refusal(address, [], [])
    assert refusal(address, [ip_address("127.0.0.3"), ip_address("10.1.2.4")], [])
    assert refusal(address, [], [parse_network(text)]) == ""
    assert bool(refusal(address, [address], [])) == (kind == "link-local")


@pytest.mark.parametrize("text", ["8.8.8.8", "172.32.0.1", "2600::1", "64:ff9b::808:808"])
def test_public_addresses_pass(text):
    assert refusal(ip_address(text), [], []) == ""


def test_settings_are_parsed():
    addresses = (ip_address("::1"), ip_address("10.0.0.7"))
    assert parse_resolve(" Bü.Test:443:[::1],10.0.0.7") == Override(
        "xn--b-eha.test", 443, addresses
    )
    assert str(parse_network("10.1.2.3/8 ")) == "10.0.0.0/8"
    with pytest.raises(UsageError, match="is not a network"):
        parse_network("intranet")


@pytest.mark.parametrize(
    "text", ["", "a.test:80", "a.test:0:::1", "a.test:80:b.test", "a..b:80:::1", "10.0.0.1:80:::1"]
)
def test_a_bad_resolve_is_a_usage_error(text):
    with pytest.raises(UsageError, match="cannot resolve"):
        parse_resolve(text)


def guard(names, roots):
    async def look_up(name):
        if name not in names:
            raise socket.gaierror
        return [ip_address(text) for text in names[name].split()]

    return GuardedResolver(CrawlSettings(), [f"http://{root}/" for root in roots], look_up)


@asynchronous
async def test_names_are_judged_by_their_addresses():
    names = {"wiki.test": "10.0.0.1", "alias.test": "10.0.0.1", "printer.test": "10.0.0.2"}
    resolver = guard(names | {"mixed.test": "10.0.0.2 8.8.8.8"}, ["wiki.test", "gone.test"])
    assert await resolver.permitted("alias.test", 80) == [ip_address("10.0.0.1")]
    assert await resolver.permitted("mixed.test", 80) == [ip_address("8.8.8.8")]
    with pytest.raises(AddressRefused):
        await resolver.permitted("printer.test", 80)


@asynchronous
async def test_a_public_root_cannot_later_point_inwards():
    names = {"uni.test": "8.8.8.8"}
    resolver = guard(names, ["uni.test"])
    await resolver.permitted("uni.test", 80)
    names["uni.test"] = "10.0.0.1"
    with pytest.raises(AddressRefused):
        await resolver.permitted("uni.test", 80)


@pytest.fixture
def inner():
    try:
        site = Site({"/": "<p>Inside"}, address="127.0.0.2")
    except OSError:
        pytest.skip("127.0.0.2 is not an address of this machine")
    with site:
        yield site


@pytest.fixture
def names(monkeypatch):
    """Stands in for the system's resolver."""
    known, real = {"inner.test": "127.0.0.2"}, socket.getaddrinfo

    def getaddrinfo(host, *args, **kwargs):
        if host.endswith(".test") and host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return real(known.get(host, host), *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


@pytest.mark.parametrize("host", ["127.0.0.2", "inner.test", "[::ffff:7f00:2]"])
def test_a_site_cannot_lead_to_another_private_address(inner, names, host):
    with Site() as site:
        visit, _ = visit_one(site, f"http://{host}:{inner.port}/")
    assert (visit.outcome, inner.connections) == (Outcome.REFUSED, 0)
    assert "allow_networks" in visit.reason


def test_nor_can_its_robots_txt(inner):
    with Site({"/robots.txt": redirect(inner.url())}) as site:
        assert visit_one(site)[0].outcome is Outcome.REFUSED
    assert inner.connections == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"allow_networks": ("127.0.0.0/8",)},
        {"roots": ["http://inner.test/"]},
        {"resolve": ("staging.test:80:127.0.0.2",)},
    ],
)
def test_settings_open_the_way(inner, names, settings):
    with Site() as site:
        assert visit_one(site, inner.url(), **settings)[0].outcome is Outcome.PAGE


@pytest.mark.parametrize("host", ["127.0.0.2", "inner.test"])
def test_the_guard_holds_behind_a_proxy(names, host):
    with Site({"*": "<p>Proxied"}) as proxy, Site() as site:
        visit, _ = visit_one(site, f"http://{host}:{site.port}/", domain={"proxy": proxy.url("")})
    assert (visit.outcome, proxy.log) == (Outcome.REFUSED, [])


def test_a_name_that_only_the_proxy_knows_is_left_to_it(names):
    with Site({"http://far.test/": "<p>Proxied"}) as proxy, Site() as site:
        _, page = visit_one(site, "http://far.test/", domain={"proxy": proxy.url("")})
    assert page.text.blocks == ["Proxied"]


def test_resolve_keeps_the_name_in_the_request():
    with Site({"/": "<p>Staging"}, host="uni.test") as site:
        visit, _ = visit_one(site, resolve=(f"uni.test:{site.port}:127.0.0.1",))
    assert visit.outcome is Outcome.PAGE
    assert site.log[-1].headers["host"] == f"uni.test:{site.port}"


@asynchronous
async def test_an_unknown_name_is_reported(names):
    async with lone_visitor("http://typo.test/") as visitor:
        visit, _ = await visitor.visit("http://typo.test/")
    assert visit.outcome is Outcome.FAILED
    assert visit.reason == "the name typo.test could not be resolved"
