"""Which spellings of a query find which spellings on a page."""

import pytest

from tests.support.shards import Shard, page

TEXTS = {
    "cpp": "We teach C++ in the fall",
    "csharp": "We teach C# in the spring",
    "c": "We teach C and vitamin B12",
    "hyphen": "Take CS-455 first",
    "space": "Take CS 455 first",
    "glued": "Take CS455 first",
    "apart": "CS has 455 students",
    "mail": "Write to jane.doe@physics.example.edu today",
    "module": "Call os.path.join here",
    "words": "The path of the OS",
    "curly": "O’Brien’s lab isn’t open",
    "straight": "O'Brien's lab isn't closed",
    "accent": "Crème brûlée, Straße, Øresund",
    "decomposed": "Cre\u0300me de menthe",
    "chinese": "北京大学图书馆欢迎您",
    "japanese": "東京大学の図書館データベース",
    "mixed": "使用Python编程",
    "wide": "ＡＢＣ ﬁnance",
    "russian": "Московский Университет",
    "hindi": "दिल्ली विश्वविद्यालय",
    "soft": "Donau\u00addampfschiff",
    "online": "Part-time e-mail support",
    "phrase": "The Department of Physics",
    "near": "Physics department",
}


@pytest.fixture(scope="module")
def shard(tmp_path_factory):
    return Shard(tmp_path_factory.mktemp("terms"), [page(*each) for each in TEXTS.items()])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("C++", "cpp"),
        ("c#", "csharp"),
        ("teach c++", "cpp"),
        ("CS-455", "hyphen space glued"),
        ("cs455", "hyphen space glued"),
        ("CS 455", "hyphen space glued apart"),
        ('"CS 455"', "hyphen space"),
        ("jane.doe@physics.example.edu", "mail"),
        ("doe", "mail"),
        ("john.doe@physics.example.edu", ""),
        ("os.path", "module"),
        ("path.join", "module"),
        ("os.path.join()", "module"),
        ("os path", "module words"),
        ("o'brien", "curly straight"),
        ("O’Brien’s", "curly straight"),
        ("brien", "curly straight"),
        ("creme", "accent decomposed"),
        ("CRÈME", "accent decomposed"),
        ("strasse oresund", "accent"),
        ("大学", "chinese japanese"),
        ("大学图书", "chinese"),
        ("馆", "chinese"),
        ("学大", ""),
        ("データ", "japanese"),
        ("python", "mixed"),
        ("Python编程", "mixed"),
        ("abc finance", "wide"),
        ("университет", "russian"),
        ("दिल्ली", "hindi"),
        ("donaudampfschiff", "soft"),
        ("part time", "online"),
        ("e-mail", "online"),
        ('"department of physics"', "phrase"),
        ('"department for physics"', "phrase"),
        ('"department physics"', ""),
        ('"physics department', "phrase near"),
        ("OR physics department OR -", "phrase near"),
    ],
)
def test_a_query_finds(shard, query, expected):
    assert shard.names(query) == expected.split()


def test_the_stop_list_can_be_replaced_or_turned_off(tmp_path):
    pages = [page("a", "To be or not to be"), page("b", "Le café")]
    assert Shard(tmp_path, pages).names("to be") == []
    assert Shard(tmp_path, pages, ()).names('"not to be"') == ["a"]
    french = Shard(tmp_path, pages, ("LE",))
    assert (french.names("le"), french.names("be")) == ([], ["a"])


def test_synonyms_find_each_other(tmp_path):
    texts = {"a": "Chemistry lab", "b": "Chemistry laboratory", "c": "Information technology"}
    shard = Shard(tmp_path, [page(*each) for each in texts.items()])
    synonyms = (("lab", "laboratory"), ("IT", "information technology"))
    assert shard.names("chemistry lab") == ["a"]
    assert shard.names("chemistry lab", synonyms=synonyms) == ["a", "b"]
    assert shard.names("IT", synonyms=synonyms) == ["c"]
    assert shard.names('"chemistry lab"', synonyms=synonyms) == ["a"]


def test_a_phrase_does_not_cross_blocks(tmp_path):
    shard = Shard(tmp_path, [page("a", "dark", "matter"), page("b", "dark matter")])
    assert shard.names('"dark matter"') == ["b"]


def test_link_text_and_url_make_nothing_match(tmp_path):
    shard = Shard(tmp_path, [page("zebra", "Stripes", anchors=[("horse", 5)])])
    assert shard.names("zebra") == shard.names("horse", "relevance") == []


def test_a_shard_may_be_empty(tmp_path):
    assert Shard(tmp_path, []).names("physics") == []
    assert Shard(tmp_path, [page("blank")]).names("physics", "relevance") == []
