"""Whatever a page says, it is found by what it says, and its snippet marks the right places."""

import random

from tests.support.shards import Shard, page
from webcore.terms.folding import fold

PIECES = [
    *"abcxyz0129.-_@'’+#/:&éßİ北京大学のｶ한ﬁ½²Σ\u0301\u00ad",
    "the",
    "os",
    "cs",
    "455",
    " ",
    " ",
]


def test_a_page_is_found_by_its_own_text(tmp_path):
    rng = random.Random(5)
    texts = [
        " ".join("".join(rng.choices(PIECES, k=rng.randint(1, 9))).split()) for _ in range(900)
    ]
    texts = list(filter(None, texts))
    shard = Shard(tmp_path, [page(str(n), text) for n, text in enumerate(texts)])
    asked = 0
    for number, text in enumerate(texts):
        for query in (f'"{text}"', text.replace(" -", " ").lstrip("-")):
            if found := shard.find(query, rng.choice(["pagerank", "relevance"])):
                asked += 1
                assert found.counts, query
                assert found.counts[0] > 100 or number in [hit.page for hit in found.hits], query
    assert asked > 1000


def test_a_snippet_shows_the_match_wherever_it_is_in_a_long_block(tmp_path):
    rng = random.Random(6)
    pages = []
    for number in range(60):
        words = rng.choices(["lorem", "ipsüm", "x", "北京", "a" * 40], k=rng.choice([5, 90, 4000]))
        words.insert(rng.choice([0, len(words), rng.randrange(len(words))]), "Crème")
        pages.append(page(str(number), "Intro", " ".join(words)))
    found = Shard(tmp_path, pages).find("creme")
    assert len(found.excerpts) == 60
    for each in found.excerpts:
        assert [fold(each.snippet[start:end]) for start, end in each.matches] == ["creme"]
        assert len(each.snippet) <= 222


def test_a_snippet_prefers_the_page_s_own_text_to_its_menu(tmp_path):
    menu = "Admissions and financial aid for all new and returning students of the college"
    pages = [page(str(n), menu, f"Story number {n}.") for n in range(40)]
    pages.append(page("own", menu, "Welcome", "Apply to Admissions by May.", title="Admissions"))
    found = Shard(tmp_path, pages).find("admissions")
    assert found.excerpts[0].snippet == "Story number 0."
    assert found.excerpts[-1].snippet == "Apply to Admissions by May."
    assert (found.excerpts[-1].matches, found.excerpts[-1].title_matches) == ([(9, 19)], [(0, 10)])


def test_repeated_text_is_quoted_if_it_alone_matches_and_is_no_menu(tmp_path):
    notice = "The gym is closed."
    many = Shard(tmp_path, [page(str(n), f"Story {n}", notice) for n in range(40)])
    assert many.find("gym").excerpts[0].snippet == notice
    assert many.find("story").excerpts[0].snippet == "Story 0"
    few = Shard(tmp_path, [page(str(n), f"Story {n}", "gym hours") for n in range(3)])
    assert few.find("gym").excerpts[0].snippet == "gym hours"
