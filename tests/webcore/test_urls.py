import json
import re
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reference_data import reference_data
from webcore import urls
from webcore.errors import UsageError
from webcore.urls import canonical, typed_url

BASE = "http://a.test/x/y.html?q=1"


@pytest.mark.parametrize(
    ("href", "expected"),
    [
        ("", BASE),
        ("#top", BASE),
        ("?", "http://a.test/x/y.html"),
        (" ..\\b\n c.html\t", "http://a.test/b%20c.html"),
        ("HTTPS://u:p@B.Test:443/@me", "https://b.test/@me"),
        ("//b.test:8080", "http://b.test:8080/"),
        ("//bücher.test/é", "http://xn--bcher-kva.test/%C3%A9"),
        ("/%7ea%2fb%2c%23?%26=%3d%41", "http://a.test/~a%2Fb%2C%23?%26=%3DA"),
        ("/100%", "http://a.test/100%"),
        ("/%%34%31", "http://a.test/%2541"),
        ("/a;JSESSIONID=1F.n2?b=1", "http://a.test/a?b=1"),
        ("/a/b/..;jsessionid=1/c", "http://a.test/a/c"),
        ("/a;v=2", "http://a.test/a;v=2"),
        ("/?utm_source=x&b=1&fbclid=2&a&gclid=3", "http://a.test/?b=1&a"),
        ("/?CFID=1&CFTOKEN=2&PHPSESSID=3&jsessionid=4&%75tm_x", "http://a.test/"),
        ("/?cfidx=1&q=utm_a", "http://a.test/?cfidx=1&q=utm_a"),
        ("/\ud800", "http://a.test/%EF%BF%BD"),
        ("mailto:a@a.test", None),
        ("javascript:go()", None),
        ("ftp://a.test/", None),
        ("http://a b/", None),
        ("http://a.test:99999/", None),
    ],
)
def test_one_spelling(href, expected):
    assert canonical(href, BASE) == expected


@pytest.mark.parametrize(
    ("encoding", "text", "query"),
    [
        ("utf-8", "é", "%C3%A9"),
        ("latin1", "é€", "%E9%80"),
        ("latin1", "한", "%26%2354620%3B"),
        ("euc-kr", "한", "%C7%D1"),
        ("shift_jis", "ア", "%83A"),
        ("iso-2022-jp", "ぃa", "%1B$B$%23%1B(Ba"),
        ("latin1", "é\n &a=%2C ", "%E9%20&a=%2C%20"),
        ("utf-16", "é", "%C3%A9"),
    ],
)
def test_only_the_query_is_in_the_encoding_of_the_page(encoding, text, query):
    assert canonical(f"/é?q={text}#é", BASE, encoding) == f"http://a.test/%C3%A9?q={query}"


def test_web_platform_cases():
    cases = json.loads(reference_data("conformance/urltestdata.json").read_bytes())
    exact = respelled = refused = 0
    for case in (case for case in cases if isinstance(case, dict)):
        ours = canonical(case["input"], case["base"])
        if case.get("protocol") not in ("http:", "https:"):
            assert ours is None, case
            refused += 1
            continue
        theirs = f"{case['protocol']}//{case['host']}{case['pathname']}{case['search']}"
        assert unquote_to_bytes(ours) == unquote_to_bytes(theirs), case
        exact += ours == theirs
        respelled += ours != theirs
    assert (exact, respelled, refused) == (239, 8, 644)


PIECES = [*"/\\?#&=;%.@: \t\nab34é한'", "..", "%2e", "%41", "%3", "%2F", "%25", "%34", "utm_a="]
PIECES += [";jsessionid=1", ";jsession", "id=", "%6A", "//", "http:", "https://", "www."]
hrefs = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text()


@settings(derandomize=True, max_examples=600, deadline=None)
@given(hrefs, st.sampled_from(["utf-8", "windows-1252", "shift_jis", "iso-2022-jp"]))
def test_a_canonical_url_is_plain_and_stays_as_it_is(href, encoding):
    url = canonical(href, BASE, encoding)
    if url is not None:
        assert re.fullmatch(r'https?://[^/@]+/[!"$-~]*', url)
        assert canonical(url) == canonical(url, "https://b.test/", "euc-kr") == url


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abXY09-_~"), st.sampled_from("cxX")), min_size=1))
def test_equivalent_spellings_meet(letters):
    plain = "".join(letter for letter, _ in letters)
    spelled = "".join(c if how == "c" else f"%{ord(c):02{how}}" for c, how in letters)
    href = f"HTTP://me@A.TEST:80/./z/../{spelled};jsessionid=9?utm_id=1&k={spelled}#f"
    assert canonical(href) == f"http://a.test/{plain}?k={plain}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" Example.test \r\n", "http://example.test/"),
        ("\ufeff\xa0www.a.test/Depts/Art History/", "http://www.a.test/Depts/Art%20History/"),
        ("localhost:8080", "http://localhost:8080/"),
        ("a.test:443/x", "https://a.test/x"),
        ("[::1]:81", "http://[::1]:81/"),
        ("//a.test", "http://a.test/"),
        ("a.test/?next=http://b.test", "http://a.test/?next=http://b.test"),
        ("HTTPS://a.test", "https://a.test/"),
    ],
)
def test_typed_urls(text, expected):
    assert typed_url(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", " ", "http://", "ftp://a.test", "htp://a.test", "/about", "./site", "a b", "a,b"),
        *("a..b", "a:b", "me@a.test", "http//a.test", "https://https://a.test"),
    ],
)
def test_what_is_not_a_url_is_refused(text):
    with pytest.raises(UsageError, match="is not a web address"):
        typed_url(text)


def test_parts_and_keys():
    url = "https://www.a.test:8443/d/Index.HTML?x=/y.pdf"
    assert urls.origin(url) == "https://www.a.test:8443"
    assert urls.origin("http://a/") == "http://a"
    assert urls.host_key(url) == "a.test:8443"
    assert urls.path_of(url) == "/d/Index.HTML"
    assert urls.document_key(url) == "a.test:8443/d/Index.HTML?x=/y.pdf"
    assert urls.twin_key(url) == urls.twin_key("http://a.test:8443/d/") == "a.test:8443/d/"
    assert urls.twin_key("http://a.test/myindex.html") == "a.test/myindex.html"


def test_documents_are_known_by_the_ending_of_the_path():
    documents = ["/Guide.PDF?x=1", "/a.tar.gz", "/a.txt"]
    others = ["/", "/pdf", "/a.pdf/", "/a.pdf/view", "/get.php?f=a.pdf", "/a.cfm", "/cgi/a.pl"]
    assert [p for p in documents + others if urls.is_document(f"http://a.zip{p}")] == documents


def test_https_names_twins_and_then_the_shortest():
    ordered = ["https://a.test/?a", "https://a.test/?b", "https://www.a.test/", "http://a.test/"]
    mixed = [ordered[place] for place in (3, 1, 2, 0)]
    assert sorted(mixed, key=urls.naming_order) == ordered
