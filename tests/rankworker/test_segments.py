"""An index that has been rebuilt, updated and merged answers as one that was written at once."""

import random

import numpy as np
import pytest
from msgspec import to_builtins

from rankworker.index import ShardIndex, write_empty_index
from rankworker.index.reader import segment_files, verify_segments
from rankworker.index.search import execute
from rankworker.index.updates import StoredUpdates, Update, apply_updates, merge_updates
from rankworker.layout import ranked_segments
from tests.support.shards import Engine, page, write_indexes
from webcore.errors import StorageError
from webcore.messages.search import OpenIndex, QueryPhase, ShardRequest
from webcore.patterns import Removed
from webcore.query.tree import Phrase, Query

WORDS = [
    "parking",
    "permit",
    "permits",
    "library",
    "hours",
    "fees",
    "tuition",
    "physics",
    "housing",
    "the",
    "of",
    "wifi",
]
QUERIES = [*WORDS[::2], "parking permit", '"library hours"', "fees -physics", "p*", "hosuing"]


class Sites:
    def __init__(self, seed):
        self.random, self.pages = random.Random(seed), {}
        self.shared = [self.words(3) for _ in range(6)]
        for name in range(60):
            self.edit(name)

    def words(self, count):
        return " ".join(self.random.choices(WORDS, k=count))

    def edit(self, name):
        draw = self.random
        blocks = ["Menu", self.words(2), self.words(draw.randint(3, 30)) + f" only{name}"]
        self.pages[name] = page(
            f"{name}/",
            *blocks,
            *draw.sample(self.shared, draw.randint(0, 2)),
            title=self.words(3),
            headings=[1],
            anchors=[(self.words(2), draw.randint(1, 9))],
            domain=name % 2,
            date=draw.choice(["", "2024-01-02", "2025-03-04"]),
            language=draw.choice(["", "en", "de"]),
        )
        return self.pages[name]

    def ranking(self):
        """Many scores are equal, so that URLs decide."""
        scores = {each.url: self.random.randint(1, 20) / 1000 for each in self.pages.values()}
        pages = sorted(self.pages.values(), key=lambda each: (-scores[each.url], each.url))
        return pages, [scores[each.url] for each in pages]


def answers(folder):
    engine = Engine.over([folder], domains=2)
    found = [engine.suggest(text) for text in ("p", "parking p")]
    for number, text in enumerate(QUERIES):
        for match in ("exact", "forgiving"):
            order = ("pagerank", "relevance", "date")[(number + len(match)) % 3]
            found.append(
                engine.search(text, order, 7, offset=number % 3, match=match, explain=True)
            )
    return to_builtins(found)


@pytest.mark.parametrize("seed", range(2))
def test_a_ranking_that_shares_segments_answers_as_a_fresh_one(tmp_path, seed):
    sites, last, shared = Sites(seed), None, 0
    for step in range(5):
        for name in sites.random.sample(range(70), sites.random.randint(0, 2)):
            sites.edit(name)
        sites.pages.pop(sites.random.randrange(70), None)
        ranking, folder, fresh = sites.ranking(), tmp_path / f"{step}", tmp_path / f"fresh{step}"
        write_indexes({folder: ranking}, previous=lambda _, last=last: last, budget=50_000)
        write_indexes({fresh: ranking})
        assert answers(folder) == answers(fresh)
        assert len(segment_files(folder)) > len(segment_files(fresh)) == 1
        shared += sum(each.stat().st_nlink > 1 for each in segment_files(folder))
        last = folder
    assert shared


def test_new_scores_index_nothing_and_a_change_only_its_page(tmp_path):
    pages = [page(n, "Menu", f"text{n}", title=f"Page {n}") for n in range(100)]
    a, b, c = (tmp_path / name for name in "abc")
    write_indexes({a: (pages, np.linspace(2, 1, 100))})
    write_indexes({b: (pages[::-1], np.linspace(2, 1, 100))}, previous=lambda _: a)
    assert [each.samefile(a / "index") for each in segment_files(b)] == [True]
    assert Engine.over([b]).names("page", limit=2) == ["99", "98"]
    pages[5] = page(5, "Menu", "changed", title="Page 5")
    write_indexes({c: (pages, np.linspace(2, 1, 100))}, previous=lambda _: b)
    assert [int(each.live.sum()) for each in ShardIndex(c).segments] == [99, 1]
    assert Engine.over([c]).names("text5", match="exact") == []


def test_other_stop_words_or_damage_share_no_segment(tmp_path):
    ranking = Sites(0).ranking()
    write_indexes({tmp_path / "a": ranking})
    write_indexes({tmp_path / "b": ranking}, ("fees",), previous=lambda _: tmp_path / "a")
    with (tmp_path / "a/index").open("r+b") as file:
        file.write(b"damage")
    write_indexes({tmp_path / "c": ranking}, previous=lambda _: tmp_path / "a")
    assert (tmp_path / "a/index").stat().st_nlink == 1


def test_updates_match_a_scan_and_merging_changes_no_answer(tmp_path):
    sites = Sites(3)
    pages, scores = sites.ranking()
    score_of = {each.url: score for each, score in zip(pages, scores, strict=True)}
    write_indexes({tmp_path: (pages, scores)}, budget=80_000)
    for step in range(1, 25):
        changed = sites.edit(name := sites.random.randrange(70))
        text = sites.pages.pop(name) and None if step % 4 == 0 else changed.text()
        score = score_of.setdefault(changed.url, 1e-4)
        apply_updates(tmp_path, [Update(changed.url, changed.domain, text, score)], str(step))
        stored = StoredUpdates(tmp_path)
        assert (stored.revision, stored.cursor) == (step, str(step))
        assert stored.find(changed.url).is_gone == (text is None)
        before = answers(tmp_path) if step % 12 == 0 else None
        if step % 3 == 0:
            merge_updates(tmp_path)
        assert before is None or answers(tmp_path) == before
        for word in ("wifi", f"only{name}"):
            having = [
                each.url
                for each in sites.pages.values()
                if word in " ".join([each.text().title, *each.text().blocks]).split()
            ]
            found = Engine.over([tmp_path], 2).search(word, match="exact").results
            assert [r.url for r in found] == sorted(having, key=lambda url: (-score_of[url], url))
    ranked = len([*ranked_segments(tmp_path)])
    assert len([*tmp_path.glob("index*")]) == len(segment_files(tmp_path)) <= ranked + 2


def test_an_update_to_the_same_text_keeps_anchors_weights_and_scores(tmp_path):
    pages, scores = Sites(4).ranking()
    write_indexes({tmp_path: (pages, scores)})
    before = answers(tmp_path)
    for _ in range(2):
        again = [Update(p.url, p.domain, p.text(), s) for p, s in zip(pages, scores, strict=True)]
        apply_updates(tmp_path, again[:20])
    merge_updates(tmp_path)
    for answer in (after := answers(tmp_path))[2:] + before[2:]:
        answer.pop("revision", None)
    assert after == before


def test_an_empty_index_is_filled_by_updates(tmp_path):
    write_empty_index(tmp_path, None)
    assert Engine.over([tmp_path]).names("fees") == []
    pages = [page("a", "Menu", "tuition fees"), page("b", "Menu", "fees and more fees")]
    apply_updates(tmp_path, [Update(each.url, 0, each.text(), 0.1) for each in pages])
    assert Engine.over([tmp_path]).names("fee", "relevance") == ["b", "a"]


def test_a_removed_page_is_in_no_answer_until_the_list_changes(tmp_path):
    write_indexes({tmp_path: ([page("a/", "zebra fees"), page("b", "fees")], [2, 1])})
    engine = Engine.over([tmp_path])
    (index,) = engine.served.shards[0].replicas[0].stream.indexes.values()
    index.removed = Removed(["https://www.example.edu/a/index.html"])
    assert engine.names("fees") == ["b"] and not engine.suggest("zeb")
    assert engine.search("zebrra").corrected is None
    index.removed = Removed()
    assert engine.names("fees") == ["a/", "b"]


def test_a_writer_shares_a_readers_open_files_but_not_its_tombstones(tmp_path):
    write_indexes({tmp_path: ([page("a", "old"), page("b", "old")], [2, 1])})
    reader = ShardIndex(tmp_path)
    reader.removed = Removed([page("b").url])
    apply_updates(tmp_path, [Update(page("a").url, 0, None)])
    (served,), (written,) = reader.ranked, ShardIndex(tmp_path, reuse=True).ranked
    assert written.terms is served.terms
    assert served.visible(()).tolist() == [True, False]
    assert written.visible(()).tolist() == [False, True]

    write_indexes({tmp_path: ([page("c", "new")], [1])})
    assert list(ShardIndex(tmp_path, reuse=True).ranked[0].urls) == [page("c").url]


def test_a_long_column_is_checked_only_where_it_is_read_and_damage_stays(tmp_path):
    pages = [page(n, f"x{n} " + "aaa " * 3000, f"y{n} " + "zzz " * 3000) for n in range(60)]
    write_indexes({tmp_path: (pages, [1] * len(pages))})
    last_positions = ShardIndex(tmp_path).segments[0].columns["positions"][-8:].tobytes()
    stored = (tmp_path / "index").read_bytes()
    (tmp_path / "index").write_bytes(stored.replace(last_positions, bytes(len(last_positions))))
    index = ShardIndex(tmp_path)

    def ask(task):
        return execute(index, "", ShardRequest(1, [""], (), task))

    def phrase(word):
        return QueryPhase(Query(Phrase((word, word), (0, 1))), "pagerank", 0, 1)

    assert ask(phrase("aaa")).counts == {0: 60}
    for task in (phrase("zzz"), OpenIndex()):
        with pytest.raises(StorageError, match="wrong checksum in positions"):
            ask(task)


@pytest.mark.parametrize("lost", ["updates", "index.*"])
def test_lost_updates_are_an_error_and_never_the_old_text(tmp_path, lost):
    write_indexes({tmp_path: ([page("a", "old")], [1])})
    apply_updates(tmp_path, [Update(page("a").url, 0, page("a", "new").text())])
    next(tmp_path.glob(lost)).unlink()
    for check in (ShardIndex, verify_segments):
        with pytest.raises(StorageError, match="No such file"):
            check(tmp_path)
