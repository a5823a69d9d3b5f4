import random
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import trustme

from webcore.config import Site, check_settings, load_config
from webcore.config.schema import TABLES, key_names, validate_config
from webcore.config.tomlfile import read_toml
from webcore.errors import UsageError
from webcore.scope import Scopes
from webcore.settings import CrawlSettings, Domain, RankSettings, Settings

PROJECT = Path(__file__).parents[2]
EVERY_KEY = (PROJECT / "examples/every-key.toml").read_text()
DOMAIN = '[[domain]]\nroot = "https://a.test/"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, *sites, encoding="utf-8"):
        (tmp_path / "quadrank.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "quadrank.toml", [Site(root) for root in sites])

    return load


@pytest.fixture
def refusal(load):
    def refusal(text, *sites):
        with pytest.raises(UsageError) as caught:
            load(text, *sites)
        assert str(caught.value).isprintable()
        return str(caught.value)

    return refusal


def test_nothing_gives_the_defaults(load):
    assert load("") == load_config(None) == Settings()


def test_a_key_set_to_its_default_is_told_from_one_that_is_not_set(tmp_path):
    (tmp_path / "quadrank.toml").write_text("[crawl]\ndepth = '5'\n" + DOMAIN + "sitemaps = false")
    assert validate_config(read_toml(tmp_path / "quadrank.toml")) == {
        "crawl": {"depth": 5},
        "domain": [{"root": "https://a.test/", "sitemaps": False}],
    }


def test_the_university_example_has_the_intended_scopes():
    domains = load_config(PROJECT / "examples/colostate.toml").domains
    scopes = Scopes(domains)
    hosts = ["bmb.", "biology.", "chm.", "cs.", "math.", "physics.", "", "stat."]
    expected = [f"{host}colostate.edu/" for host in hosts]
    expected[6] += "Depts/Psychology/"
    assert [scopes.describe(number) for number in range(len(domains))] == expected
    assert scopes.owner("https://cs.colostate.edu/~cs455/") == 3
    assert scopes.owner("http://www.colostate.edu/Depts/Music/") is None


def test_the_example_and_the_docs_have_every_key():
    docs = (PROJECT / "docs/configuration.md").read_text()
    for table in ("", *TABLES):
        for key in key_names(table):
            assert re.search(rf"\b{key} = ", EVERY_KEY), key
            assert f"`{key}`" in docs, key


def test_the_example_with_all_its_files(load, tmp_path, monkeypatch):
    authority = trustme.CA()
    pem = authority.cert_pem.bytes()
    (tmp_path / "campus-ca.pem").write_bytes(authority.private_key_pem.bytes() + pem)
    (tmp_path / "staging-ca.pem").write_bytes(pem * 2)
    (tmp_path / "logo.svg").write_text("<svg/>")
    monkeypatch.setenv("HANDBOOK_PASSWORD", " pass word ")
    settings = load(re.sub(r"(?m)^# (\w+ = )", r"\1", EVERY_KEY))

    math, psychology, computing, handbook = settings.domains
    assert (math.name, psychology.name) == ("math.example.edu", "example.edu/Depts/Psychology")
    assert (math.max_pages, math.ca_pem) == (100_000, pem.decode())
    assert computing.exclude == ("/calendar/", "*?print=", "/mirror/")
    assert (computing.shards, computing.max_pages, computing.sitemaps) == (2, None, True)
    assert (handbook.proxy, handbook.ca_pem) == ("", pem.decode() * 2)
    assert handbook.basic_auth == ("crawler", " pass word ")
    assert (handbook.headers, math.headers) == ((("Accept-Language", "en"),), ())
    assert settings.cluster.workers[2:] == computing.workers
    assert settings.cluster.credentials.tls_ca == str(tmp_path / "secrets/ca.pem")
    assert settings.search.logo == str(tmp_path / "logo.svg")
    assert msgspec.json.decode(msgspec.json.encode(settings), type=Settings) == settings


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows(load, tmp_path, encoding):
    text = "[search]\r\nname\xa0= 'Université'\r\n[cluster]\r\nsecret_file = 'keys\\new'\r\n"
    settings = load(text, encoding=encoding)
    assert settings.search.name == "Université"
    assert settings.cluster.credentials.secret_file == str(tmp_path / "keys/new")


@pytest.mark.parametrize(
    ("table", "key", "typed", "meant"),
    [
        ("crawl", "depth", '"3"', 3),
        ("crawl", "timeout", '"2m"', 120),
        ("crawl", "resolve", '"a.test:80:127.0.0.1"', ("a.test:80:127.0.0.1",)),
        ("rank", "damping", "1", 1.0),
        ("search", "colour", '"#A0c"', "#aa00cc"),
        ("search", "page_order", '"PageRank"', "pagerank"),
        ("search", "cors_origins", '["HTTPS://A.test:443/", "*"]', ("https://a.test", "*")),
        ("search", "synonyms", '["lab", "laboratory"]', (("lab", "laboratory"),)),
        ("search", "synonyms", '["a, b", "c, d e"]', (("a", "b"), ("c", "d e"))),
        ("search", "synonyms", '{ a = ["b", "c"], d = "e" }', (("a", "b", "c"), ("d", "e"))),
        ("search", "stop_words", '"SMART"', None),
        ("search", "stop_words", "false", ()),
        ("search", "stop_words", '"none"', ()),
        ("search", "stop_words", '["der", "die"]', ("der", "die")),
        ("search", "stop_words", '"stop.txt"', ("für", "c#", "und")),
        ("cluster", "workers", '["W:70", "[::1]:71", "w:70"]', ("w:70", "[::1]:71")),
    ],
)
def test_values_are_read_as_meant(load, tmp_path, table, key, typed, meant):
    (tmp_path / "stop.txt").write_text("# German\nfür\nc#, und # more\n", "utf-16")
    assert getattr(getattr(load(f"[{table}]\n{key} = {typed}"), table), key) == meant


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[crawl]\n\ndepht = 3", 3, "did you mean depth?"),
        ("[crawl]\nuser-agent = 'x'", 2, "did you mean user_agent?"),
        ("[search]\ncolor = '#fff'", 2, "did you mean colour?"),
        ("[crawl]\ndamping = 0.5", 2, "move it under [rank]"),
        ("depth = 2", 1, "move it under [crawl]"),
        ("[rank]\nsites = ['a.test']", 2, "above the first table"),
        ("[[domains]]\nroot = 'a.test'", 1, "did you mean [[domain]]?"),
        ("[[domain]]\nurl = 'a.test'", 2, "did you mean root?"),
        ("[crawl]\ndelay = 1", 2, "did you mean rate?"),
        ("[crawl]\nalpha = 1", 2, "did you mean damping, under [rank]?"),
        ("start_urls = []", 1, "did you mean sites?"),
        ("[[site]]", 1, "did you mean [[domain]]?"),
        ("\nsites = [{ root = 'a.test' }]", 2, "for a table, write [[domain]]"),
        ("[search]\nhidden = [\n'/a',\n]\nname = ''\n# \"\"", 5, "name is empty"),
        (DOMAIN + "ca_file = 'absent.pem'", 3, "ca_file is unusable: cannot read"),
        ("[rank]\nzzz = 1", 2, "damping, rounds, sweeps"),
        ("[domain]\nroot = 'a.test'", 1, "double brackets"),
        ("rank = 3", 1, "write [rank]"),
        ("rank.sweeps = 2\nrank.rounds = 26", 2, "from 1 to 25, not 26"),
        ("[rank]\nrounds = true", 2, "not true"),
        ("[rank]\nrounds = 2.5", 2, "whole number"),
        ("[rank]\ndamping = nan", 2, "from 0 to 1, not nan"),
        ("[crawl]\ntimeout = inf", 2, "seconds"),
        ("[crawl]\nexclude = [\n'/a',\n\"calendar/\",\n]", 4, "entry 2 must start with /"),
        ("[search]\nhidden = '^/a.*'", 2, "regular expression"),
        ("[search]\ncolour = 'red; x'", 2, "hex colour"),
        ("[search]\ncors_origins = 'a.test'", 2, "a scheme and a host"),
        ("[search]\nstop_words = 'english'", 2, '"smart", "none"'),
        ("[search]\nlogo = 'absent.png'", 2, "missing"),
        ("[cluster]\nworkers = 'w1'", 2, "HOST:PORT"),
        ("[cluster]\nworkers = 'w1:65536'", 2, "HOST:PORT"),
        (DOMAIN + "[[domain]]\nname = 'B'", 3, "no root"),
        (DOMAIN + "[[domain]]\n# root = 1\nroot = 'ftp://b.test'", 5, "not a web address"),
        (DOMAIN + DOMAIN + "sitemaps = true", 4, "merge"),
        (DOMAIN + "name = 'A'\n[[domain]]\nroot = 'b.test'\nname = 'a'", 6, "choose another"),
        (DOMAIN + "scope = 'a.*.test'", 3, "only at its start"),
        (DOMAIN + "workers = ['w:1']\nshards = 2", 4, "remove shards"),
        (DOMAIN + "username = 'u'", 3, "password or password_env"),
        (DOMAIN + "username = 'u'\npassword_env = 'NOT_SET_HERE'", 4, "NOT_SET_HERE"),
        (DOMAIN + "[domain.headers]\nRange = 'x'", 3, "sets itself"),
        (DOMAIN + "ca_file = 'quadrank.toml'", 3, "no PEM certificate"),
        (DOMAIN + 'ca_file = "certs\\ca.pem"', 3, "single quotes"),
        (DOMAIN + 'ca_file = "certs\\new.pem"', 3, "single quotes"),
        (DOMAIN + "ca_file = 'C:\\ca.pem'", 3, "Windows drive"),
        (DOMAIN + "name = “Art”", 3, "curly quotes"),
        (DOMAIN + 'name = "Art”\n', 3, "curly quotes"),
        (DOMAIN + 'name = "Art\n', 3, "closing quote"),
        (DOMAIN + "name = 'Art\nshards = 1\n", 3, "closing quote"),
        (DOMAIN + "name = Art", 3, "needs quotes"),
        (DOMAIN + "sitemaps = True", 3, "true or false"),
        (DOMAIN + 'root = "b.test"\n', 3, "start each domain"),
        ("[rank]\ndamping = 0,85", 2, "no comma"),
        ("[rank]\n[rank]", 2, "merge the two"),
        ("crawl:\n  depth: 3", 1, "key = value"),
        ("https://a.test/", 1, "--sites"),
    ],
)
def test_a_mistake_is_placed_and_explained(refusal, text, line, words):
    message = refusal(text)
    assert f"quadrank.toml, line {line}: " in message
    assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DOMAIN + "scope = 'b.test'", "outside its scope"),
        (DOMAIN + "exclude = '/'", "excluded by"),
        ("sites = ['a.test/x.html', 'a.test/y.html']", "both claim"),
        ("[cluster]\ntls_cert = 'a.pem'", "go together"),
        ("a = " + "[" * 5000, "too deeply nested"),
    ],
    ids=range(5),
)
def test_other_refusals(refusal, text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        DOMAIN + "password = 'hunter2'",
        DOMAIN + "password = hunter2",
        DOMAIN + "pasword = 'hunter2'",
        DOMAIN + "username = 'u:hunter2'",
        DOMAIN + "username = 'u'\npassword_env = 'hunter2'",
        DOMAIN + "headers = 'X-Token: hunter2'",
        DOMAIN + "headers = { 'X-Token: hunter2' = '' }",
        DOMAIN + 'headers = { X-Token = "hunter2\\r\\nX: y" }',
        DOMAIN + "proxy = 'socks5://u:hunter2@p.test'",
        DOMAIN + "scope = 'https://u:hunter2@*.*.test'",
        "sites = 'https://u:hunter2@bad host/'",
        "sites = 'ftp://u:hunter2@a.test/'",
        "sites = 'ftp://u:hunter2" + "x" * 300 + "@a.test/'",
        "[cluster]\nsecret = 'hunter2'",
        "[cluster]\nworkers = 'u:hunter2@w:1'",
    ],
    ids=range(15),
)
def test_secrets_stay_out_of_messages(refusal, text):
    assert "hunter2" not in refusal(text)


def test_typed_sites_replace_the_domains_and_keep_their_settings(load):
    text = (
        "sites = 'gone.test'\n[crawl]\nmax_pages = 9\n"
        + DOMAIN
        + "name = 'A'\nworkers = ['w:1', 'w:2']\n"
    )
    assert load(text, " b.test ", "www.a.test", "http://b.test/index.html").domains == (
        Domain("b.test", "http://b.test/", max_pages=9),
        Domain("A", "https://a.test/", max_pages=9, shards=2, workers=("w:1", "w:2")),
    )


@pytest.mark.parametrize(
    ("sites", "names"),
    [
        ([Site("https://www.a.test/top/index.html")], ["a.test"]),
        ([Site("127.0.0.1:8400"), Site("127.0.0.1:8401")], ["127.0.0.1:8400", "127.0.0.1:8401"]),
        ([Site("a.test/Études/"), Site("a.test/Études")], ["a.test/Études"]),
        ([Site("a.test/x/i.html"), Site("a.test/y/i.html")], ["a.test/x", "a.test/y"]),
        ([Site("a.test", "Art"), Site("b.test", "art")], ["Art (a.test)", "art (b.test)"]),
        ([Site("a.test/%1B/"), Site("a.test/%07/")], ["a.test/\ufffd", "a.test/\ufffd (2)"]),
    ],
)
def test_names_are_unique_and_printable(sites, names):
    assert [domain.name for domain in load_config(None, sites).domains] == names


@pytest.mark.parametrize(
    ("typed", "root", "login"),
    [
        ("https://u:p%40ss@a.test/x", "https://a.test/x", ("u", "p@ss")),
        (" u:p@ss@a.test", "http://a.test/", ("u", "p@ss")),
        ("https://u:p/s#s@a.test/", "https://a.test/", ("u", "p/s#s")),
        ("https://a.test:8443/@team/", "https://a.test:8443/@team/", None),
        ("a.test/wiki/User:x@y/", "http://a.test/wiki/User:x@y/", None),
    ],
)
def test_a_login_in_a_root_becomes_basic_auth(typed, root, login):
    (domain,) = load_config(None, [Site(typed)]).domains
    assert (domain.root, domain.basic_auth) == (root, login)


def test_an_email_address_is_no_root(refusal):
    assert "e-mail address" in refusal("", "web@a.test")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(crawl=CrawlSettings(depth=-1)), "depth must be a whole number from 0 to 100"),
        (Settings(crawl=CrawlSettings(rate=-1.0)), r"rate must be .*0 for no cap.*, not -1$"),
        (Settings(rank=RankSettings(rounds=26)), "rounds must be .* from 1 to 25, not 26"),
        (Settings(rank=RankSettings(damping=2.0)), "damping must be a number from 0 to 1, not 2$"),
        (Settings((Domain("A", "http://a.test/", shards=0),)), 'domain "A": shards must be'),
        (Settings((Domain("A", "http://a.test/", workers=("w:1",)),)), "not a worker"),
    ],
)
def test_settings_changed_by_flags_are_checked(settings, message):
    with pytest.raises(UsageError, match=message):
        check_settings(settings)


def test_any_value_for_any_key_is_accepted_or_placed(load):
    values = ["0", "-1", "nan", "1e400", "9" * 400, "true", "''", "'x'", "'~x/y'", "2024-01-01"]
    values += ['"\\u0000"', "[]", "[[]]", "[1]", "[{ a = 1 }]", "{}", "{ a = [] }"]
    for table in TABLES:
        for key in key_names(table):
            start = DOMAIN if table == "domain" else f"[{table}]\n"
            start = "[[domain]]\n" if key == "root" else start
            for value in values:
                try:
                    settings = load(f"{start}{key} = {value}")
                except UsageError as error:
                    assert "quadrank.toml" in str(error) and str(error).isprintable()
                else:
                    encoded = msgspec.msgpack.encode(settings)
                    assert msgspec.msgpack.decode(encoded, type=Settings) == settings


def test_a_damaged_config_never_ends_in_a_traceback(load):
    rng = random.Random(1)
    refused = 0
    for _ in range(200):
        at = rng.randrange(len(EVERY_KEY))
        insert = rng.choice(["", '"', "[", "]", "\n", "\\", "=", "'''", ".", "{"])
        try:
            load(EVERY_KEY[:at] + insert + EVERY_KEY[at + rng.randrange(12) :])
        except UsageError as error:
            assert str(error).isprintable()
            refused += 1
    assert refused > 50


def test_reading_a_config_imports_nothing_heavy():
    program = "import sys, webcore.config; print({'numpy', 'pydantic', 'grpc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
