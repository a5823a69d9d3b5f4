import pytest

from crawler.extraction import location_target
from tests.support.extraction import read_page

URL = "http://a.test/old"
NEW = "http://a.test/new"
GO = "location.href = '/new'"


def verdict(markup, **headers):
    reading = read_page(URL, markup.encode(), **headers)
    if reading.redirect:
        assert reading.redirect == NEW
        return reading.redirect_kind
    assert set(reading.page.links.urls) <= {NEW}
    return "link" if reading.page.links.urls else "nothing"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0;url=/new", "refresh"),
        (" 10 , URL = '/new' x", "refresh"),
        ("0.5 /new", "refresh"),
        (".5; url='/new", "refresh"),
        ("11; url=/new", "link"),
        ("9" * 5000 + "; url=/new", "link"),
        ("5", "nothing"),
        ("0; url=", "nothing"),
        ("0; url=/old#part", "nothing"),
        ("-1; url=/new", "nothing"),
        ("url=/new", "nothing"),
        ("0; url=mailto:a@a.test", "nothing"),
    ],
    ids=lambda value: value[:30],
)
def test_refresh(content, expected):
    assert verdict(f'<meta http-equiv=refresh content="{content}">') == expected
    assert verdict("", refresh=content) == expected


@pytest.mark.parametrize(
    "code",
    [
        'window.location = "/new"',
        "document.location.href='\\/n\\x65w';",
        "top.location.replace(`/new`)",
        "window.self.location.assign('/new' + window.location.hash)",
        "location['href'] = '/new'",
        f"<!--\n var a = 1\n {GO}\n //-->",
        f"/* it's */ var r = /['{{]/, s = a / 2; // don't\n{GO}",
        f"if (a) b()\nelse c()\n{GO}",
        f"if (a) {{ b() }} {GO}",
        f"function f() {{ return 1 }} f(), {GO}",
        f"location = '/first'; {GO}",
        f"try {{ {GO} }} catch (e) {{}}",
        f"setTimeout(function () {{ {GO}; }}, 10000)",
        f'var t = window.setTimeout("{GO}", 5 * 1000)',
        f"t = setTimeout(() => {GO}, 3e3)",
        f"setTimeout(go, 100); function go()\n{{ {GO} }}",
        f"const go = () => {{ {GO} }}; setTimeout('go()')",
        f"(function () {{ {GO} }})()",
        f"!function(){{{GO}}}()",
        f"window.onload = function () {{ {GO} }}",
        f"document.addEventListener('DOMContentLoaded', () => {{ {GO} }}, false)",
        f"$(document).ready(function () {{ {GO} }})",
    ],
)
def test_a_script_that_always_leaves_is_a_redirect(code):
    assert verdict(f"<script>{code}</script>") == "script"


@pytest.mark.parametrize(
    "code",
    [
        f"if (mobile) {GO}",
        f"if (a)\n  if (b)\n    {GO}",
        f"if (a) b(), {GO}",
        f"if (a) {{ b() }} else {{ {GO} }}",
        f"if (a) b(); else\n{GO}",
        f"a &&\n({GO})",
        f"a ? {GO} : b()",
        f"switch (a) {{ case 1: b(); {GO} }}",
        f"try {{ a() }} catch (e) {{ {GO} }}",
        f"function never() {{ {GO} }}",
        f"(function () {{ if (seen) return; {GO} }})()",
        f"button.onclick = function () {{ {GO} }}",
        f"addEventListener('click', () => {GO})",
        f"$('a').click(function () {{ {GO} }})",
        f"setTimeout(function () {{ {GO} }}, 10001)",
        f'setTimeout("{GO}", wait)',
        f'if (a) setTimeout("{GO}", 0)',
        f"setTimeout(() => setTimeout(() => {GO}, 6000), 6000)",
        f"var t = setTimeout(() => {GO}, 5000); stay.onclick = () => clearTimeout(t)",
        "parent.main.location.href = '/new'",
    ],
)
def test_any_other_literal_target_is_a_link(code):
    assert verdict(f"<script>{code}</script>") == "link"


@pytest.mark.parametrize(
    "code",
    [
        f"// {GO}",
        f"/* {GO} */",
        f'var help = "{GO}"',
        "location.href = '/new' + page",
        "location.href = `/new${page}`",
        "location.href == '/new'",
        "location.hash = '/new'",
        "location = '#new'",
        "meeting.location = 'Room 4'",
        "function f() { var location; location = 'Room 4' } f()",
        "function f(location = 'Room 4') {}",
        "location.href.replace('/new', '')",
        "function f() { f() } f(); location = ''",
    ],
)
def test_what_only_looks_like_a_target(code):
    assert verdict(f"<script>{code}</script>") == "nothing"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f'<body onLoad="javascript:{GO}">', "script"),
        (f"<script>function go() {{ {GO} }}</script><body onload='go()'>", "script"),
        ("<body onload='location=&quot;/new&quot;'>", "script"),
        ("<base href=/new><script>location='new'</script><noscript>x</noscript>", "script"),
        (f'<button onclick="{GO}">', "link"),
        (f'<a href="javascript:{GO}">go</a>', "link"),
        ("<noscript><img src=x><meta http-equiv=refresh content='0;url=/new'></noscript>", "link"),
        ("<noscript>x</noscript><meta http-equiv=refresh content='0;url=/new'>", "refresh"),
        (f"<script type=text/template>{GO}</script><script src=a.js>{GO}</script>", "nothing"),
        (f"<pre>{GO}</pre><!--[if IE]><script>{GO}</script><![endif]-->", "nothing"),
    ],
)
def test_where_the_code_stands(markup, expected):
    assert verdict(markup) == expected


def test_the_soonest_departure_wins():
    assert verdict(f"<script>{GO}</script>", refresh="0; url=/other") == "script"
    assert (
        verdict("<script>setTimeout('location=\"/x\"', 2000)</script>", refresh="1;/new")
        == "refresh"
    )


def test_xhtml_scripts_are_unescaped():
    markup = "<script>if (a &lt; 1) {} <![CDATA[ location = ]]> &quot;/new&quot;</script>"
    assert verdict(markup, content_type="application/xhtml+xml") == "script"


def test_raw_bytes_in_headers_are_requested_as_they_came():
    assert location_target(b" /caf\xe9 1?q=\xc3\xa9", URL) == "http://a.test/caf%E9%201?q=%C3%A9"
    assert location_target("//bücher.test".encode(), URL) == "http://xn--bcher-kva.test/"
    assert location_target(b"ftp://a.test/", URL) is None
    assert read_page(URL, b"", refresh="0;url=/caf\udce9").redirect == "http://a.test/caf%E9"
