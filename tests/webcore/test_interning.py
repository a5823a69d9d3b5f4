"""The compact collections against Python's own."""

import random
from array import array
from collections import Counter

import numpy as np
import pytest

from rankworker.crawling.text_pool import TextPool
from webcore import interning
from webcore.arrays import Strings
from webcore.columns import Columns, write_columns
from webcore.interning import HashCounter, IntLists, StringList, StringNumbers


class Colliding(str):
    __slots__ = ()

    def __hash__(self):
        return len(self)


def texts(count, distinct):
    rng = random.Random(count)
    return ["é" * (n % 20) + str(n) * (n % 3) for n in rng.choices(range(distinct), k=count)]


def test_strings_keep_their_numbers_after_the_cache_forgets_them(monkeypatch):
    monkeypatch.setattr(interning, "_CACHE_BYTES", 5000)
    strings, new, expected = StringList(), [], {}
    numbers = StringNumbers(strings, new.append)
    for text in texts(10_000, 4000):
        assert numbers[text] == expected.setdefault(text, len(expected))
    assert list(strings.column()) == new == list(expected) and len(numbers) < 50


def test_strings_with_one_hash_are_told_apart(monkeypatch):
    monkeypatch.setattr(interning, "_CACHE_BYTES", 0)
    numbers = StringNumbers(StringList())
    assert [numbers[Colliding(text)] for text in "abcabc"] == [0, 1, 2, 0, 1, 2]


def test_counts():
    counter, expected = HashCounter(), Counter()
    for text in texts(5000, 2000):
        expected[text] += 1
        assert counter.add(text) == expected[text]


def test_lists_are_set_in_any_order_and_taken_in_another():
    rng, lists, expected = random.Random(0), IntLists(), {}
    for number in rng.choices(range(600), k=500):
        expected[number] = rng.sample(range(10**6), rng.randrange(5))
        lists[number] = array("i", expected[number])
    order = rng.sample(range(1000), 1000)
    assert [list(lists[n]) for n in order] == [expected.get(n, []) for n in order]
    starts, values = lists.take(np.array(order))
    found = [each.tolist() for each in np.split(values, starts[1:-1])]
    assert found == [expected.get(n, []) for n in order]


def test_a_column_sorts_as_python_does():
    rows = texts(12_000, 10**6)
    column = Strings.of(rows)
    assert list(column.take(column.argsort())) == sorted(rows)


@pytest.mark.parametrize("batch", [1, 300, 10**6])
def test_a_text_that_was_forgotten_is_still_stored_once(tmp_path, batch):
    pool, rows = TextPool(tmp_path, batch), texts(3000, 1000)
    numbers = np.concatenate([pool.numbers(rows[n : n + 10]) for n in range(0, len(rows), 10)])
    write_columns(tmp_path / "file", [("texts", pool.finish(numbers))])
    pool.close()
    stored = Columns(tmp_path / "file").strings("texts")
    assert list(stored) == list(dict.fromkeys(rows)) and [stored[n] for n in numbers] == rows
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
