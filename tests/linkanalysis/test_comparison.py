import numpy as np

from linkanalysis.comparison import MovedPage, Shift, Version, compare
from tests.support.graphs import graph_of


def version(name, scores, pairs=(), **more):
    return Version(name, graph_of(pairs, scores, scores=np.array(list(scores.values()))), **more)


def test_new_gone_risers_and_fallers():
    first = version("2002", {"a": 0.5, "b": 0.3, "c": 0.2}, ["ba", "ca"])
    second = version("2003", {"d": 0.1, "b": 0.6, "a": 0.3}, ["ab", "db"])
    found = compare([first, second, second], top=5)
    change, nothing = found.changes
    assert (change.new, change.gone, change.moved) == (["d"], ["c"], [])
    assert change.score.risers == [Shift("b", 0.3, 0.6)]
    assert change.score.fallers == [Shift("a", 0.5, 0.3)]
    assert change.in_degree.risers == [Shift("b", 0, 2)]
    assert change.in_degree.fallers == [Shift("a", 2, 0)]
    assert nothing.new == nothing.gone == nothing.score.risers == nothing.in_degree.fallers == []
    assert [(size.pages, size.links) for size in found.snapshots] == [(3, 2)] * 3


def test_a_page_is_followed_by_redirect_address_or_content():
    old = {"http://a.test/r": 0.4, "http://a.test/s/index.html": 0.3, "http://a.test/c": 0.2}
    new = {"http://a.test/r2": 0.5, "https://www.a.test/s/": 0.3, "http://a.test/c2": 0.2}
    (change,) = compare(
        [
            version("1", old | {"http://a.test/q?id=1": 0.1}, digests={2: 7}),
            version(
                "2",
                new | {"http://a.test/q?id=2": 0.0},
                leads_to={"http://a.test/r": 0},
                digests={2: 7},
            ),
        ],
        top=5,
    ).changes
    assert change.moved == list(map(MovedPage, old, new, ["redirect", "address", "content"]))
    assert (change.gone, change.new) == (["http://a.test/q?id=1"], ["http://a.test/q?id=2"])
    assert change.score.risers == [Shift("http://a.test/r2", 0.4, 0.5)]


def test_a_page_folded_into_the_home_page_is_not_the_home_pages_past():
    first = version("1", {"old": 0.6, "home": 0.4})
    second = version("2", {"home": 1.0}, leads_to={"old": 0})
    assert compare([first, second], 5).changes[0].score.risers == [Shift("home", 0.4, 1.0)]


def test_content_that_several_pages_share_proves_no_move():
    first = version("1", {"a": 0.5, "b": 0.5}, digests={0: 7, 1: 7})
    second = version("2", {"c": 1.0}, digests={0: 7})
    assert compare([first, second], 5).changes[0].moved == []
