import csv
import io
import random

import pytest

from webcore.delimited import SPACE, read_rows
from webcore.errors import UsageError


@pytest.mark.parametrize("quoting", ["strict", "lenient"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_what_the_csv_module_writes_is_read_back_with_its_lines(delimiter, quoting):
    rng, file, expected = random.Random(1), io.StringIO(), []
    for _ in range(200):
        row = ["".join(rng.choices('ab",;\t|\n', k=rng.randrange(5))) for _ in range(3)]
        expected.append((file.getvalue().count("\n") + 1, row))
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerow(row)
    assert list(read_rows(file.getvalue().split("\n"), delimiter, quoting)) == expected


@pytest.mark.parametrize(
    ("quoting", "rows"),
    [
        ("strict", [(1, []), (2, ["c", "d"])]),
        ("lenient", [(1, ["a,b\nc,d\n"])]),
        ("none", [(1, ['"a', "b"]), (2, ["c", "d"])]),
    ],
)
def test_an_unclosed_quote(quoting, rows):
    assert list(read_rows(['"a,b', "c,d"], ",", quoting)) == rows


def test_comments_and_runs_of_blanks():
    lines = ['# a "note', "", ' a \t "b c" ']
    assert list(read_rows(lines, SPACE, "strict", ("#",))) == [(3, ["a", "b c"])]


def test_a_huge_cell_is_refused_with_its_line():
    with pytest.raises(UsageError, match="line 2: a cell is far too long"):
        list(read_rows(["a,b", "x" * 200_000], ",", "lenient"))
