"""Search by meaning, in one process, with a tiny model whose cosines can be worked out."""

import random

import numpy as np
import pytest

from rankworker.index import passages, vectors
from searchapi.semantic import THRESHOLD
from tests.support.embedding import TOPICS, vector_of, write_model
from tests.support.shards import Engine, name_of, page, write_indexes
from webcore.columns import Columns
from webcore.config import load_config
from webcore.embedding import Encoder, ModelFiles, cosines, norms_of, quantised
from webcore.errors import ModelError, UsageError
from webcore.messages.search import VectorsSummary

FILLER = "Nothing of note is said here. " * 12
PAGES = [
    page("park", "Parking permits are cheap, as is the garage.", title="Transport"),
    page("halls", "Shared rooms for students.", title="Residence halls"),
    page("annexe", "Quiet rooms for staff.", title="Annexe", domain=1, type="pdf"),
    page("life", "Meals. " + FILLER, "Bills", "Tuition and fees are due in May.", title="Life",
         headings=[1], sections=[(1, "bills")]),
    page("empty"),
]  # fmt: skip


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def engine(tmp_path_factory, model):
    return Engine.of(tmp_path_factory.mktemp("index"), PAGES, 2, semantic=model)


@pytest.mark.parametrize(
    ("query", "options", "expected"),
    [
        ("dorms", {}, ["halls", "annexe"]),
        ("where are the dorms", {}, ["halls", "annexe"]),
        ("dorms -staff", {}, ["halls"]),
        ("dorms site:d1", {}, ["annexe"]),
        ("dorms -site:d1", {}, ["halls"]),
        ("dorms", {"types": ("pdf",)}, ["annexe"]),
        ('dorms "for staff"', {}, ["annexe"]),
        ('"dorms"', {}, []),
        ("dorms*", {}, []),
        ("dorms-101", {}, []),
        ("volcano", {}, []),
        ("dorms", {"match": "exact"}, []),
        ("dorms", {"order": "pagerank"}, []),
    ],
)
def test_what_matches(engine, query, options, expected):
    answer = engine.search(query, **{"order": "relevance"} | options)
    assert (list(map(name_of, answer.results)), answer.total) == (expected, len(expected))


def test_hidden_pages_stay_hidden(tmp_path, model):
    engine = Engine.of(tmp_path, PAGES, semantic=model, hidden=("/halls",))
    assert engine.names("dorms", "relevance") == ["annexe"]


def test_nonsense_finds_nothing_whatever_the_model_makes_of_it(tmp_path):
    model = write_model(tmp_path / "model", [(*TOPICS[0], "xqzvwk")])
    engine = Engine.of(tmp_path, PAGES, semantic=model)
    assert engine.names("dorms", "relevance") and not engine.names("xqzvwk", "relevance")


def test_a_model_whose_cosines_are_all_high_matches_no_more(tmp_path):
    engine = Engine.of(tmp_path, PAGES, semantic=write_model(tmp_path / "model", shared=2.0))
    assert engine.names("dorms", "relevance") == ["halls"]  # every cosine is 0.89 or more


def test_a_result_shows_its_nearest_passage_and_explains_itself(engine):
    (found,) = engine.search("cost", "relevance", explain=True).results
    assert found.snippet == "Bills Tuition and fees are due in May."
    assert found.link.endswith("#bills") and found.missing_words == ["cost"]
    assert found.explanation["meaning"] == sum(found.explanation.values()) > 0


def test_vectors_are_used_only_when_every_shard_has_this_models(tmp_path, model):
    engine = Engine.of(tmp_path, PAGES, 2, semantic=model)
    (copy,) = engine.served.shards[1].replicas
    whole = copy.vectors
    for copy.vectors, problem in (
        (VectorsSummary(), "no vectors yet"),
        (VectorsSummary("other"), "another model's"),
        (VectorsSummary(problem="it is damaged"), "it is damaged"),
    ):
        assert engine.names("cheap dorms", "relevance") == ["park"]
        assert problem in engine.model.problem
    copy.vectors = whole
    assert len(engine.names("cheap dorms", "relevance")) == 3 and not engine.model.problem


def test_totals_and_paging_equal_a_scan_on_any_number_of_shards(tmp_path, model):
    chance = random.Random(5)
    words = [word for topic in TOPICS for word in topic[1:]]
    texts = [" ".join([f"n{n}", *chance.choices(words, k=chance.randint(1, 9))]) for n in range(60)]
    pages = [page(str(n), text) for n, text in enumerate(texts)]
    one, three = (Engine.of(tmp_path, pages, shards, semantic=model) for shards in (1, 3))

    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    for query in ("dorms", "car food", "cost garage", "dorms dorms fees", "car dorms fees meals"):
        similar = [cosine(vector_of(query), vector_of(text)) for text in texts]
        by_word = {n for n, text in enumerate(texts) if set(text.split()) & set(query.split())}
        least, most = (
            by_word | {n for n, each in enumerate(similar) if each >= THRESHOLD + rounding}
            for rounding in (0.005, -0.005)
        )
        whole = one.search(query, "relevance", explain=True)
        assert by_word < least <= {int(name_of(each)) for each in whole.results} <= most
        steps = range(0, 60, 7)
        paged = [three.search(query, "relevance", 7, offset=n, explain=True) for n in steps]
        assert [each for answer in paged for each in answer.results] == whole.results
        assert {answer.total for answer in paged} == {whole.total} == {len(whole.results)}


def test_a_page_with_the_very_name_is_fully_similar(tmp_path, model):
    pages = [page("like", "Garage."), page("named", "Fees, meals and rooms.", title="Garage")]
    found = Engine.of(tmp_path, pages, semantic=model).search("garage", "relevance", explain=True)
    named, like = found.results
    assert name_of(named) == "named"
    assert named.explanation["meaning"] == pytest.approx(like.explanation["meaning"], rel=0.05)


def test_feedback_favours_pages_like_the_best_but_adds_none(tmp_path, model):
    best = [page(n, f"Big quiet cheap rooms and meals {n}") for n in range(3)]
    others = [page("far", "rooms parking"), page("near", "rooms dining"), page("out", "dining")]
    engine = Engine.of(tmp_path, [*best, *others], 2, semantic=model)
    assert engine.names("cheap rooms", "relevance")[3:] == ["far", "near"]
    assert engine.names("big quiet cheap rooms", "relevance")[3:] == ["near", "far"]


@pytest.mark.parametrize("dimensions", [384, 4096])
def test_dot_products_are_exact(dimensions):
    signs = np.random.default_rng(1).choice([1, 0.99, -1], (600, dimensions), p=[0.9, 0.09, 0.01])
    rows = np.stack([quantised(each) for each in signs])
    exact = rows.astype(np.int64) @ rows[0].astype(np.int64)
    norms = norms_of(rows)
    assert (cosines(rows, norms, rows[0]) == exact / (norms * norms[0])).all()


def passages_of(folder, pages):
    write_indexes({folder: (pages, [1] * len(pages))})
    reader = passages.PassageReader(Columns(folder / "index"))
    return [[each.text for each in reader.passages(n)] for n in range(len(pages))]


def test_passages_have_the_title_and_no_template_and_lose_no_text(tmp_path):
    prose = " ".join(f"This is sentence {n}." for n in range(150))
    bodies = [prose, "字" * 2500, "Short.", prose * 30]
    pages = [page(n, "A menu.", body, title=f"T{n}") for n, body in enumerate(bodies)]
    found = passages_of(tmp_path, pages)
    bare = [[text.removeprefix(f"T{n}\n") for text in texts] for n, texts in enumerate(found)]
    assert " ".join(bare[0]) == prose and all(text.endswith(".") for text in bare[0])
    assert "".join(bare[1]) == bodies[1] and found[2] == ["T2\nShort."]
    assert len(found[3]) == passages.MAX_PASSAGES
    assert max(len(text) for texts in bare for text in texts) <= passages.PASSAGE_LENGTH


def test_a_long_page_is_embedded_by_the_beginnings_of_its_sections(tmp_path):
    blocks = [text for n in range(5) for text in (f"Part {n}", f"{n} " + FILLER * 10)]
    (found,) = passages_of(tmp_path, [page("long", *blocks, headings=range(0, 10, 2))])
    assert [text[:6] for text in found[:5]] == [f"Part {n}" for n in range(5)]


class TestCache:
    pages = tuple(page(n, f"Rooms {n} " + "fees " * n) for n in range(40))

    def embed(self, folder, pages, model, others=(), threads=1):
        same = (
            others[0]
            if others and pages is self.pages and (others[0] / "vectors").exists()
            else None
        )
        write_indexes({folder: (pages, [1] * len(pages))}, previous=lambda _: same)
        return vectors.write_vectors([folder / "index"], others, ModelFiles(model), threads)

    def test_only_what_changed_is_embedded(self, tmp_path, model):
        a, b, c, d, e = (tmp_path / name for name in "abcde")
        assert list(self.embed(a, self.pages, model))[-1] == (40, 40)
        assert list(self.embed(b, self.pages, model, [a])) == [(0, 0)]
        assert (a / "vectors").samefile(b / "vectors")
        changed = [page("new", "Meals"), *self.pages[:0:-1]]
        assert list(self.embed(c, changed, model, [b]))[-1] == (1, 1)
        assert list(self.embed(d, changed, model, threads=3))[-1] == (40, 40)
        assert (c / "vectors").read_bytes() == (d / "vectors").read_bytes()
        other = write_model(tmp_path / "model", TOPICS[:2])
        assert list(self.embed(e, changed, other, [d]))[-1] == (40, 40)

    def test_a_damaged_file_is_not_reused(self, tmp_path, model):
        list(self.embed(tmp_path / "a", self.pages, model))
        stored = bytearray((tmp_path / "a/vectors").read_bytes())
        stored[100] ^= 1
        (tmp_path / "a/vectors").write_bytes(stored)
        assert list(self.embed(tmp_path / "b", self.pages, model, [tmp_path / "a"]))[-1] == (40, 40)

    def test_each_interrupted_job_builds_on_the_last(self, tmp_path, model, monkeypatch):
        monkeypatch.setattr(vectors, "CHECKPOINT_SECONDS", 0)
        left = 40
        for n in range(1, 4):
            job = self.embed(tmp_path / str(n), self.pages, model, [tmp_path / str(n - 1)])
            assert next(job) == (0, left)
            left -= next(job)[0]
            job.close()
        assert list(self.embed(tmp_path / "3", self.pages, model))[-1] == (left, left) != (0, 0)
        assert sorted(each.name for each in (tmp_path / "3").iterdir()) == [
            "index",
            "statistics",
            "updates",
            "vectors",
        ]


def test_pooling_and_prefixes_are_honoured(tmp_path):
    prompts = {"prompts": {"query": "car ", "passage": "food "}}
    configs = {"config_sentence_transformers.json": prompts}
    mean = Encoder(ModelFiles(write_model(tmp_path / "mean", configs=configs)))
    assert mean.query("dorms")[:3].tolist() == [127, 127, 0]
    assert mean.passage("dorms")[:3].tolist() == [127, 0, 127]
    configs = {"1_Pooling/config.json": {"pooling_mode_cls_token": True}}
    first = Encoder(ModelFiles(write_model(tmp_path / "first", configs=configs)))
    assert first.passage("car dorms")[:3].tolist() == [0, 127, 0]
    assert first.files.identity != mean.files.identity


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "sentence_bert_config.json"])
def test_a_broken_model_is_one_line(tmp_path, name):
    write_model(tmp_path)
    (tmp_path / name).write_text("not\nthis")
    with pytest.raises(ModelError, match=r"^the model .* cannot be loaded \(.*\)$"):
        Encoder(ModelFiles(str(tmp_path)))


def test_the_config_key(tmp_path):
    def read(value):
        (tmp_path / "quadrank.toml").write_text(f"[search]\nsemantic = {value}")
        return load_config(tmp_path / "quadrank.toml").search.semantic

    (tmp_path / "models/mine").mkdir(parents=True)
    assert (read("true"), read("false")) == ("Xenova/all-MiniLM-L6-v2", "")
    assert read('"org/name"') == read('"https://huggingface.co/org/name"') == "org/name"
    assert read('"models/mine"') == str(tmp_path / "models/mine")
    assert read('"./models/absent"') == str(tmp_path / "models/absent")
    with pytest.raises(UsageError, match="a model's name or a folder"):
        read("[]")


@pytest.mark.slow
def test_the_default_model(tmp_path):
    try:
        model = ModelFiles("Xenova/all-MiniLM-L6-v2").name
    except ModelError as error:
        pytest.skip(str(error))
    pages = [
        page("park", "Permits for the north lot are sold online.", title="Parking"),
        page(
            "halls", "First-year students live on campus in shared rooms.", title="Residence halls"
        ),
        page("fees", "Tuition is $9,000 a semester.", title="Tuition and fees"),
    ]
    engine = Engine.of(tmp_path, pages, semantic=model)
    assert engine.names("dorms", "relevance") == ["halls"]
    assert engine.names("how much does college cost", "relevance")[0] == "fees"
    assert engine.names("asdfgh qwrtz", "relevance") == engine.names("volcano", "relevance") == []
