import gzip
import random

import pytest

from importers.archives.reading import FileRange, read_entries
from importers.inputs import find_inputs
from tests.support.archives import answer, arc, gzipped, page, warc
from webcore.messages.importing import Losses

URLS = [f"http://a.example/{n}" for n in range(4)]
WARC = [warc(url, page("/", text=f"words of {url} " * 5)) for url in URLS]
ARC = [arc(url, page("/", text=f"words of {url} " * 5)) for url in URLS]
FORMS = {
    "x.warc": WARC,
    "x.arc": ARC,
    "x.warc.gz": [gzipped([record]) for record in WARC],
    "x.arc.gz": [gzipped([record]) for record in ARC],
}


@pytest.fixture
def read(tmp_path):
    def read(name, data):
        (tmp_path / name).write_bytes(data)
        [file], losses = find_inputs([str(tmp_path / name)]), Losses()
        return [entry.url for entry in read_entries(FileRange(0, file), losses)], losses.listed()

    return read


@pytest.mark.parametrize("name", FORMS)
def test_an_intact_file(read, name):
    assert read(name, b"".join(FORMS[name])) == (URLS, [])


@pytest.mark.parametrize("records", [WARC, ARC], ids=["warc", "arc"])
def test_gzip_members_need_not_be_records(read, records):
    whole = b"".join(records)
    assert read("x.arc.gz", gzip.compress(whole)) == (URLS, [])
    pieces = [whole[n : n + 37] for n in range(0, len(whole), 37)]
    assert read("x.arc.gz", gzipped(pieces)) == (URLS, [])


@pytest.mark.parametrize("name", FORMS)
def test_a_cut_at_any_byte_of_a_record_is_located(read, name):
    before, last = b"".join(FORMS[name][:3]), FORMS[name][3]
    closing = {"x.warc": 4, "x.arc": 1}.get(name, 0)  # line ends, after all of the content
    for size in range(1, len(last) - closing):
        urls, [damage] = read(name, before + last[:size])
        assert (urls, damage.byte) == (URLS[:3], len(before)), size
        assert "cut short" in damage.reason


def test_a_cut_in_one_long_gzip_stream(read):
    urls, [damage] = read("x.warc.gz", gzip.compress(b"".join(WARC))[:-30])
    assert urls == URLS[:3]
    assert "cut short" in damage.reason


@pytest.mark.parametrize("name", ["x.warc.gz", "x.arc.gz"])
def test_any_changed_byte_loses_one_record_at_most_and_never_silently(read, name):
    first, second, *rest = FORMS[name]
    for at in range(len(second)):
        changed = second[:at] + bytes([second[at] ^ 0x55]) + second[at + 1 :]
        urls, damage = read(name, b"".join([first, changed, *rest]))
        if (urls, damage) != (URLS, []):  # some bytes, such as the time, carry nothing
            assert urls == [URLS[0], *URLS[2:]], at
            assert [each.byte for each in damage] == [len(first)], at


def test_a_changed_body_is_found_by_its_digest(read):
    changed = WARC[1].replace(b"words", b"wards", 1)
    urls, [damage] = read("x.warc", b"".join([WARC[0], changed, *WARC[2:]]))
    assert (urls, damage.byte) == ([URLS[0], *URLS[2:]], len(WARC[0]))
    assert "digest" in damage.reason


@pytest.mark.parametrize("pack", [b"".join, gzipped])
@pytest.mark.parametrize("length", [b"20", b"700", b"999999999999", b"-1", b"many"])
def test_a_wrong_length_loses_only_its_record(read, pack, length):
    before, _, after = WARC[1].partition(b"Content-Length: ")
    wrong = before + b"Content-Length: " + length + after[after.index(b"\r") :]
    urls, [damage] = read("x.warc", pack([WARC[0], wrong, *WARC[2:]]))
    assert (urls, damage.byte) == ([URLS[0], *URLS[2:]], len(pack(WARC[:1])))


@pytest.mark.parametrize("name", FORMS)
def test_rubbish_between_records(read, name):
    first, *rest = FORMS[name]
    rubbish = random.Random(1).randbytes(5000) + b"\n"
    urls, [damage] = read(name, b"".join([first, rubbish, *rest]))
    assert (urls, damage.byte) == (URLS, len(first))


@pytest.mark.parametrize("name", FORMS)
def test_a_damaged_start_does_not_lose_the_rest(read, name):
    urls, [damage] = read(name, bytes(12) + b"".join(FORMS[name])[12:])
    assert (urls, damage.byte) == (URLS[1:], 0)


def test_an_archive_inside_a_record_is_not_read(read):
    outer = warc(URLS[0], answer(b"".join(WARC[1:]), headers={}))
    assert read("x.warc", outer) == (URLS[:1], [])


def test_an_empty_file_is_reported(read):
    assert read("x.warc", b"")[1][0].reason == "the file is empty"


def test_arc_lines_with_spaces_and_of_version_2(read):
    block = page()
    second = b"http://a.example/2 10.0.0.1 20200101000000 text/html 200 - - 0 x.arc %d\n" % len(
        block
    )
    urls, damage = read("x.arc", arc("http://a.example/a b", block) + second + block + b"\n")
    assert (urls, damage) == (["http://a.example/a%20b", "http://a.example/2"], [])
