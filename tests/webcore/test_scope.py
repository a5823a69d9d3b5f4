import pytest

from webcore.errors import UsageError
from webcore.patterns import UrlPatterns
from webcore.scope import Scopes
from webcore.settings import Domain

SCOPES = Scopes(
    [
        Domain("whole", "http://www.uni.test/"),
        Domain("fis", "http://uni.test/fis"),
        Domain("lab", "http://uni.test/fis/lab/index.html"),
        Domain("cs", "http://cs.test/cstop/index.html"),
        Domain("many", "http://a.wide.test/", scope=("*.wide.test",)),
        Domain("one", "http://b.wide.test/"),
    ]
)


@pytest.mark.parametrize(
    ("url", "owner"),
    [
        ("https://uni.test/fiske/", 0),
        ("https://www.uni.test/fis", 1),
        ("http://uni.test/fis/labs", 1),
        ("http://uni.test/fis/lab/x?y", 2),
        ("http://uni.test:8080/", None),
        ("http://cs.test/~someone/", 3),
        ("http://x.y.wide.test/", 4),
        ("http://b.wide.test/", 5),
        ("http://notwide.test/", None),
    ],
)
def test_the_longest_scope_owns_a_url(url, owner):
    assert SCOPES.owner(url) == owner


def test_two_domains_cannot_claim_one_scope():
    with pytest.raises(UsageError, match="a and b both claim"):
        Scopes([Domain("a", "http://uni.test/x/"), Domain("b", "https://www.uni.test/x")])


@pytest.mark.parametrize(
    ("pattern", "covered", "spared"),
    [
        ("/calendar/", "/calendar/2026", "/old/calendar/"),
        ("*/print/", "/a/print/b", "/printer/"),
        ("*?sort=", "/list?sort=up", "/list?order=up"),
        ("/*.php$", "/a/b.php", "/b.php?x"),
        ("https://www.UNI.test/café", "/caf%C3%A9/menu", "/cafe"),
        ("*a" * 30 + "b$", "/" + "a" * 2000 + "b", "/" + "a" * 2000),
    ],
    ids=range(6),
)
def test_patterns(pattern, covered, spared):
    patterns = UrlPatterns([pattern])
    assert patterns.match(f"http://uni.test{covered}") == pattern
    assert patterns.match(f"http://uni.test{spared}") is None


def test_a_folder_that_moves_on_its_host_stays_a_folder():
    scopes = Scopes([Domain("c", "http://uni.test/chem/")], {"c": "http://uni.test/sci/index.html"})
    assert scopes.describe(0) == "uni.test/chem/, uni.test/sci/"
