"""Which changes of a site's pages count as emptying them."""

import random
import secrets
import string

import pytest

from rankworker.crawling.findable import compare
from webcore.records import Text

SIZE = 20
WORDS = [a + b + c for a in "bdklmnrst" for b in "aeiou" for c in ("la", "mo", "ri")]
IDEOGRAPHS = [chr(0x4E00 + n) for n in range(300)]


def prose(seed, words=WORDS, space=" "):
    return space.join(random.Random(seed).choices(words, k=50))


def page(n, *body):
    menus = ["Home About People", f"Section {n // 5} menu: {prose(500 + n // 5)}"]
    return Text(f"Topic {n}", [f"Topic {n}", *menus, *body], headings=[0])


def notice(n, token):
    return Text("One moment", [f"We are checking your browser. Your reference is {token} today"])


def article(n):
    return page(n, prose(n))


def stub(n):
    return Text(f"Page {n}", [f"This is page {n} about widgets"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (article, lambda n: notice(n, secrets.token_hex(8))),
        (article, lambda n: notice(n, "".join(random.Random(n).sample(string.ascii_letters, 9)))),
        (article, lambda n: page(n, f"Database error in query {1000 + n}")),
        (article, page),
        (stub, lambda n: notice(n, f"{n * 7919:016x}")),
        (stub, lambda n: Text(f"Page {n}", ["Error establishing a database connection"])),
        (lambda n: Text(f"Page {n}", ["widgets"]), lambda n: Text("Sorry", ["Back soon"])),
        (lambda n: page(n, prose(n, IDEOGRAPHS, "")), lambda n: page(n, f"系统维护中{n}9")),
    ],
)
def test_one_message_in_place_of_the_text_empties_every_page(old, new):
    assert compare([(old(n), new(n)) for n in range(SIZE)])[0] == SIZE


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (article, lambda n: Text(f"Topic {n} | New", ["Skip to content", prose(n)])),
        (article, lambda n: page(n, prose(1000 + n))),
        (article, lambda n: page(n, prose(n), prose((n + 1) % SIZE))),
        (article, lambda n: page(n, prose(n, IDEOGRAPHS, ""))),
        (stub, lambda n: Text(f"Page {n}", [f"Second edition of page {n}, on gadgets"])),
        (lambda n: Text("", [f"alpha{n}"]), lambda n: Text("", [f"beta{n}"])),
        (lambda n: Text("Price", [f"{n} euros"]), lambda n: Text("Price", [f"{n + 50} euros"])),
        (lambda n: Text(f"Page {n}", ["widgets"]), lambda n: Text(f"Page {n}", ["gadgets"])),
    ],
)
def test_an_honest_change_empties_none(old, new):
    assert compare([(old(n), new(n)) for n in range(SIZE)])[0] == 0
