import pytest

from searchapi.judgements import read_judgements
from webcore.errors import UsageError

A, B = "http://example.edu/a", "http://example.edu/b"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "queries").write_text(text, encoding)
    return [(each.query, each.answers) for each in read_judgements(tmp_path / "queries")]


@pytest.mark.parametrize(
    "text",
    [
        f'"dark matter"\t{A}\ncafé\t{A}\t{B}\n',
        f'# ours\n\n"dark matter"\t{A}\ncafé\t{A}\ncafé\t{B}',
        f'Query,URL\r\n"""dark matter""",{A}\r\n,\r\ncafé,{A},{B}\r\n',
        f'Our queries\nNote;Query;URL\nx;"""dark matter""";{A}\ny;café;{A} {B}\n',
        f'1\t"""dark matter"""\t{A}\n2\tcafé\t{A}\t{B}\n',
        f'"dark matter"  {A}\ncafé {A} {B}\n',
        f'{A}\t"dark matter"\n{A}\tcafé\n{B}\tcafé\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_was_saved(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == [('"dark matter"', [A]), ("café", [A, B])]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no query with a URL"),
        (f"one\t{A}\ntwo\n", "line 2 has no URL"),
        (f"one\t/a\ntwo\t{A}\n", "line 1 has no URL"),
        (f"{A}\n", "line 1 has no query"),
        ("one\thttp://[\n", "line 1: 'http://\\[' is not a web address"),
        (f'"one,{A}\ntwo,{B}\n', "line 1: a cell runs over other lines"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        read(tmp_path, text)
