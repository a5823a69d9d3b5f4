"""WACZ, zstd and WAT give what the plain WARC gives; and which capture of a URL counts."""

import json
import zipfile

import pytest
import zstandard

from importers.archives.reading import read_archives
from importers.inputs import find_inputs
from tests.support.archives import HTML, answer, gzipped, page, random_archive, warc
from webcore.errors import UsageError
from webcore.messages.importing import Losses

URL = "http://a.example/"
RECORDS = random_archive(0, size=40)
LATER = "2021-01-01T00:00:00Z"


@pytest.fixture
def read(tmp_path):
    """Of a folder with one file: the capture that counts for each URL, and the damage."""

    def read(name, content):
        (folder := tmp_path / name).mkdir()
        content(folder / name) if callable(content) else (folder / name).write_bytes(content)
        losses = Losses()
        captures = sorted(
            read_archives(find_inputs([str(folder)]), losses), key=lambda c: c.precedence
        )
        return {each.visit.url: each for each in captures}, losses.listed()

    return read


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_wacz(read, method):
    def write(path):
        with zipfile.ZipFile(path, "w", method) as wacz:
            wacz.writestr("datapackage.json", "{}")
            wacz.writestr("archive/1.warc.gz", gzipped(RECORDS[:20]))
            wacz.writestr("archive/2.warc", b"".join(RECORDS[20:]))
            wacz.writestr("indexes/index.cdx.gz", "not read")

    assert read("a.wacz", write) == read("a.warc", b"".join(RECORDS))


def test_a_wacz_that_is_cut_short_is_refused_by_name(read):
    with pytest.raises(UsageError, match=r"a\.wacz is a ZIP file that cannot be read"):
        read("a.wacz", b"PK\x03\x04" + bytes(100))


def zstd_frames(dictionary_form):
    trained = zstandard.train_dictionary(4096, RECORDS * 5) if dictionary_form else None
    compress = zstandard.ZstdCompressor(dict_data=trained, write_checksum=True).compress
    frames = list(map(compress, RECORDS))
    if trained:
        content = dictionary_form(trained.as_bytes())
        frames.insert(0, b"\x5d\x2a\x4d\x18" + len(content).to_bytes(4, "little") + content)
    return frames


@pytest.mark.parametrize("dictionary_form", [None, bytes, zstandard.compress])
def test_zstd(read, dictionary_form):
    frames = zstd_frames(dictionary_form)
    assert read("a.warc.zst", b"".join(frames)) == read("a.warc", b"".join(RECORDS))


def test_damage_in_zstd_is_located_and_the_rest_is_read(read):
    frames = [
        zstandard.ZstdCompressor(write_checksum=True).compress(warc(f"{URL}{n}", page()))
        for n in range(4)
    ]
    damaged = frames[1][:40] + bytes(20) + frames[1][60:]
    kept, damage = read("a.warc.zst", b"".join([frames[0], damaged, frames[2], frames[3][:-9]]))
    assert sorted(kept) == [f"{URL}0", f"{URL}2"]
    assert [each.byte for each in damage] == [len(frames[0]), sum(map(len, frames[:3]))]


def wat(url, status="200", headers=HTML, html=None, kind="response"):
    response = {"Response-Message": {"Status": status}, "Headers": headers, "HTML-Metadata": html}
    envelope = {
        "WARC-Header-Metadata": {"WARC-Type": kind, "WARC-Date": LATER},
        "Payload-Metadata": {"HTTP-Response-Metadata": response},
    }
    body = json.dumps({"Envelope": envelope}).encode()
    head = f"WARC/1.0\r\nWARC-Type: metadata\r\nWARC-Target-URI: {url}\r\nWARC-Date: {LATER}\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body + b"\r\n\r\n"


def test_wat(read):
    links = [
        {"path": "A@/href", "url": "x?a=1&amp;copy=2", "text": "<Café>"},
        {"path": "A@/href", "url": "/ad", "rel": "nofollow"},
        {"path": "IMG@/src", "url": "/logo.png"},
    ]
    html = {"Head": {"Title": "A & B", "Base": f"{URL}dir/"}, "Links": links}
    records = [
        wat(URL, headers={"Content-Encoding": "gzip", "Set-Cookie": ["a", "b"]}, html=html),
        wat(f"{URL}old", "301", {"location": "/"}),
        wat(f"{URL}gone", "404"),
        wat(f"{URL}asked", kind="request"),
        wat(f"{URL}wrong", "none"),
        warc(f"{URL}real", page(text="Whole")),
        wat(f"{URL}real", html=html),
    ]
    kept, damage = read("a.warc.wat.gz", gzipped(records))
    outcomes = {url.removeprefix(URL): each.visit.outcome for url, each in kept.items()}
    assert outcomes == {"": "page", "old": "redirect", "gone": "broken", "real": "page"}
    assert not kept[URL].visit.references  # so the audit knows that it has no ids
    found = kept[URL].page
    assert (found.text.title, found.links.anchors) == ("A & B", ["<Café>"])
    assert (found.links.urls, found.links.unfollowed) == ([f"{URL}dir/x?a=1&copy=2"], [f"{URL}ad"])
    assert kept[f"{URL}real"].page.text.blocks == ["Whole"]
    assert ["WAT record is malformed" in each.reason for each in damage] == [True]


def exchange(method, block, request_first):
    identity = "<urn:uuid:00000000-0000-0000-0000-000000000001>"
    response = warc(URL, block, LATER, Record_ID=identity)
    line = f"{method} / HTTP/1.1\r\nHost: a.example\r\n\r\n".encode()
    request = warc(URL, line, LATER, "request", Concurrent_To=identity)
    return [request, response] if request_first else [response, request]


@pytest.mark.parametrize("request_first", [True, False])
@pytest.mark.parametrize(
    ("method", "block", "title"),
    [
        ("HEAD", answer(), "Good"),
        ("HEAD", answer(status=405), "Good"),
        ("POST", answer("<title>Thanks</title>"), "Good"),
        ("OPTIONS", answer(status=204), "Good"),
        ("GET", answer(), "Good"),
        ("GET", answer(headers=HTML | {"Content-Length": "99"}), "Good"),
        ("GET", answer("<title>", 206, HTML | {"Content-Range": "bytes 0-6/99"}), "Good"),
        ("GET", answer("<p>End", 206, HTML | {"Content-Range": "bytes 93-98/99"}), "Good"),
        ("GET", answer("<title>New", 206, HTML | {"Content-Range": "bytes 0-9/10"}), "New"),
        ("GET", answer("<title>New"), "New"),
    ],
)
def test_only_a_whole_get_replaces_a_good_capture(read, method, block, title, request_first):
    records = [warc(URL, answer("<title>Good")), *exchange(method, block, request_first)]
    kept, damage = read("a.warc", b"".join(records))
    assert (kept[URL].page.text.title, damage) == (title, [])
