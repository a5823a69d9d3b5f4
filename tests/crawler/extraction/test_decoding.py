import re

import pytest
import webencodings

from crawler.extraction import is_html
from crawler.extraction.decoding import to_utf8
from tests.support.reference_data import reference_data


def test_html5lib_cases():
    cases = [
        case
        for path in sorted(reference_data("conformance/encoding").iterdir())
        for case in re.findall(rb"(?s)#data\n(.*?)\n#encoding\n(\S+)", path.read_bytes())
    ]
    assert len(cases) == 82
    for body, label in cases:
        assert to_utf8(body, "text/html")[1] == webencodings.lookup(label.decode()).name, body


@pytest.mark.parametrize(
    ("content_type", "markup", "codec"),
    [
        ("text/html; charset=koi8-r", "\ufeff<p>é", "utf-16-le"),
        ("text/html", "\ufeff<p>é", "utf-16-be"),
        ('text/html;CHARSET="KOI8-R"', "<p>да", "koi8-r"),
        ("text/html; charset=nonsense", "<meta charset=koi8-r>да", "koi8-r"),
        ("", "<meta charset=utf-16>é", "utf-8"),
        ("", "<!-- <meta charset=koi8-r> -->é", "utf-8"),
        ("", f"<style>{' ' * 5000}</style><meta charset=koi8-r>да", "koi8-r"),
        ("", "<meta charset=gb2312>镕😀", "gb18030"),
        ("", "<meta charset=shift_jis>①髙", "cp932"),
        ("", "<meta charset=euc-kr>똠", "cp949"),
        ("", "<p>Crème brûlée — “déjà vu”, Größe, ação, ÅÄÖ. " * 9, "cp1252"),
        ("", "<p>Кафедра физики приглашает студентов на открытую лекцию о звёздах.", "cp1251"),
        (
            "",
            "<p>物理学科では、学生のための公開講座を毎週開いています。ぜひご参加ください。",
            "cp932",
        ),
        ("", "<p>物理学科では", "iso2022_jp"),
    ],
)
def test_text_comes_back_as_it_was_written(content_type, markup, codec):
    assert to_utf8(markup.encode(codec), content_type)[0].decode() == markup.lstrip("\ufeff")


def test_a_bad_byte_does_not_spoil_undeclared_utf8():
    assert to_utf8(b"cr\xc3\xa8me \xff br\xc3\xbbl\xc3\xa9e", "")[0].decode() == "crème � brûlée"


@pytest.mark.parametrize(
    ("content_type", "start", "expected"),
    [
        ("Text/HTML; charset=utf-8", b"Just words", True),
        ("text/html", b"", True),
        ("text/html", b"<p>a\0\0\0\0", True),
        ("text/html", "<p>é".encode("utf-16-le"), True),
        ("text/html", b"%PDF-1.7\n<html>", False),
        ("text/html", b"\x89PNG\r\n", False),
        ("text/html", bytes(range(256)), False),
        ("application/xhtml+xml", b"<?xml version='1.0'?>", True),
        ("", b"\xef\xbb\xbf\n <TITLE>a</TITLE>", True),
        ("", "<html>".encode("utf-16"), True),
        ("html", b"Warning: <b>late</b>", True),
        ("", b"Just words", False),
        ("", b"<?xml version='1.0'?><rss><title>a</title>", False),
        ("text/plain", b"<!-- a -->\n<!DOCTYPE html>", True),
        ("text/plain", b"Write <p> for a paragraph", False),
        ("application/octet-stream", b"<html lang=en>", True),
        ("text/xml", b"<?xml version='1.0'?><html xmlns='http://www.w3.org/1999/xhtml'>", True),
        ("image/svg+xml", b"<svg><a href='x'>", False),
        ("application/json", b'{"a": "<html>"}', False),
    ],
)
def test_what_is_html(content_type, start, expected):
    assert is_html(content_type, start) is expected
