import codecs

import pytest

from webcore.errors import UsageError
from webcore.textfiles import decode_lines, decode_text, read_text

TEXT = "Université “x”\nsecond line\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_usual_way_of_saving_reads_the_same(encoding, line_end):
    assert decode_text(TEXT.replace("\n", line_end).encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (codecs.BOM_UTF8 + "é".encode() + b" # \xe9", "é # \ufffd"),
        (b"\xe9 # \x81", "é # \ufffd"),
        ("é # ".encode("utf-16") + b"\x1a", "é # \ufffd"),
    ],
)
def test_a_stray_byte_costs_one_character(data, text):
    assert decode_text(data) == text


def test_lines_of_joined_files_keep_their_own_encoding():
    assert decode_lines("é\r\n".encode() + "é\r\n".encode("cp1252")) == "é\né\n"


def test_marks_of_joined_files_are_dropped():
    assert decode_text(2 * (codecs.BOM_UTF8 + b"a\r\n") + b"\x1a") == "a\na\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04", r"\.xlsx.*save it as CSV"),
        (b"{\\rtf1", "rich text"),
        (b"\x7fELF\x02\x01\0\0\0\x01", "not a text file"),
        (b"x" * 101, "limit of 100 bytes"),
    ],
)
def test_other_files_are_named(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_text(tmp_path / "file", max_bytes=100)


def test_an_unreadable_path_is_named(tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(UsageError, match=f"cannot read {path}"):
            read_text(path)
