"""Each signal of the relevance order, on pages that differ in nothing else."""

import pytest

from tests.support.shards import Shard, page

TEXT = "Ask the admissions staff at our office about a visit"
OTHERS = [page(f"other/{n}", f"Story {n} of the college") for n in range(30)]


@pytest.mark.parametrize(
    ("query", "better"),
    [
        ("admissions", page("b", TEXT, title="Admissions | College")),
        ("admissions", page("b", TEXT, title="Admission")),
        ("admissions", page("b", TEXT, "Admissions", headings=[1])),
        ("admissions", page("b", TEXT, anchors=[("Admissions", 3)])),
        ("admissions", page("admissions.html", TEXT)),
        ("admissions", page("b/", TEXT)),
        ("admissions", page("b", TEXT + " on admissions day")),
        ("admissions office", page("b", "Ask the admissions office at our staff about a visit")),
    ],
)
def test_a_signal_lifts_a_page(tmp_path, query, better):
    shard = Shard(tmp_path, [page("a", TEXT + "."), better, *OTHERS])
    assert [hit.page for hit in shard.find(query).hits] == [0, 1]
    assert [hit.page for hit in shard.find(query, "relevance").hits] == [1, 0]


def test_a_name_counts_in_any_word_order_and_number(tmp_path):
    shard = Shard(tmp_path, [page("a", TEXT, title="Office of Admission | College"), *OTHERS])
    assert shard.find("admissions office", "relevance").hits[0].explanation["name"] > 0
    assert shard.find("admissions staff", "relevance").hits[0].explanation["name"] == 0


def test_pagerank_decides_between_equals(tmp_path):
    shard = Shard(tmp_path, [page("a", TEXT), page("b", TEXT)], scores=[0.9, 0.1])
    first, second = shard.find("admissions", "relevance").hits
    assert first.sort_key > second.sort_key
    assert sum(first.explanation.values()) == pytest.approx(first.sort_key)


def test_a_menu_counts_for_little(tmp_path):
    menu = ["Admissions", "Graduate admissions", "Admissions news"]
    pages = [page(str(n), *menu, f"Story {n}") for n in range(30)]
    shard = Shard(tmp_path, [*pages, page("own", "Home", TEXT)])
    assert shard.names("admissions", "relevance")[0] == "own"
