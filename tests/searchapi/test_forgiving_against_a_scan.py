"""Random corpora and queries: the forgiving match, filters and facets against a plain scan."""

import datetime
import random
from collections import Counter
from typing import NamedTuple

import pytest
import Stemmer

from tests.support.shards import Engine, name_of, page

WORDS = [
    *("permit", "permits", "permitted", "park", "parking", "apply", "applied", "course", "courses"),
    *("library", "libraries", "haus", "hauses", "kinder", "kindern", "zebra", "quartz", "violin"),
]
PAGES = 24  # so that no paragraph is on enough of them to be a template


class Source(NamedTuple):
    name: str
    words: list[str]
    anchor: str
    domain: int
    language: str
    type: str
    date: str

    def has(self, word):
        stem = Stemmer.Stemmer(self.language or "en").stemWord
        return stem(word) in map(stem, [*self.words, self.anchor])


def corpus(rng):
    return [
        Source(
            f"{number:02}",
            rng.choices(WORDS, k=rng.randint(1, 6)),
            rng.choice([*WORDS, *[""] * 30]),
            rng.randrange(2),
            rng.choice(["", "en", "de"]),
            rng.choice(["html", "html", "pdf", "word"]),
            rng.choice(["", "2024-05-01", "2025-01-31", "2025-12-31"]),
        )
        for number in range(PAGES)
    ]


def indexed(source):
    return page(
        source.name,
        "Menu with zebra",
        " ".join(source.words) + f" n{source.name}",
        anchors=[(source.anchor, 1)] * bool(source.anchor),
        domain=source.domain,
        language=source.language,
        type=source.type,
        date=source.date,
    )


@pytest.mark.parametrize("seed", range(6))
def test_answers_equal_a_scan_in_any_arrangement(tmp_path, seed):
    rng = random.Random(seed)
    sources = corpus(rng)
    one, three = (Engine.of(tmp_path, list(map(indexed, sources)), shards=n) for n in (1, 3))
    known = [word for word in WORDS if any(each.has(word) for each in sources)]
    for _ in range(25):
        words = rng.sample(known, rng.randint(1, 4))
        filters = {
            "domains": rng.choice([(), (), ("d1",)]),
            "types": rng.choice([(), (), ("pdf", "word")]),
            "languages": rng.choice([(), (), ("de",)]),
            "after": rng.choice([None, None, datetime.date(2025, 1, 31)]),
        }

        def passes(source, but="", filters=filters):
            tests = {
                "domain": not filters["domains"] or source.domain == 1,
                "type": not filters["types"] or source.type != "html",
                "lang": not filters["languages"] or source.language == "de",
                "year": not filters["after"] or source.date >= "2025-01-31",
            }
            return all(passed for facet, passed in tests.items() if facet != but)

        lacking = {each.name: [word for word in words if not each.has(word)] for each in sources}
        matching = [each for each in sources if lacking[each.name] != words]
        shown = [each for each in matching if passes(each)]
        for order in ("relevance", "pagerank", "date"):
            options = {"order": order, "correct": False, **filters}
            answer = one.search(" ".join(words), **options)
            assert answer == three.search(" ".join(words), **options)
            names = list(map(name_of, answer.results))
            assert answer.total == len(names)
            assert [each.missing_words for each in answer.results] == [lacking[n] for n in names]
            pages = [
                three.search(" ".join(words), limit=5, offset=n, **options) for n in range(0, 25, 5)
            ]
            assert [each for some in pages for each in some.results] == answer.results
            if order == "relevance":
                assert sorted(names) == [each.name for each in shown]
                types = Counter(each.type for each in matching if passes(each, "type"))
                years = Counter(e.date[:4] for e in matching if e.date and passes(e, "year"))
                assert (answer.facets["type"], answer.facets["year"]) == (types, years)
                continue
            fewest = min((len(lacking[each.name]) for each in shown), default=0)
            best = [each.name for each in shown if len(lacking[each.name]) == fewest]
            assert set(names) <= set(best) if fewest else sorted(names) == best
            assert bool(names) == bool(shown)
            keys = [((e.date or "") * (order == "date"), e.score) for e in answer.results]
            assert keys == sorted(keys, reverse=True)


def test_a_match_links_to_its_section(tmp_path):
    blocks = ["Menu", "Welcome all", "Fees", "Welcome all", "Fees are due", "Visas", "Ask early"]
    sections = [(2, "fees"), (5, "page=2")]
    pages = [page("guide", *blocks, sections=sections), *(page(n, "Menu", n) for n in "abcde")]
    engine = Engine.of(tmp_path, pages)
    links = {q: engine.search(q).results[0].link for q in ("welcome", "due", "visas", "early")}
    assert {query: link.partition("#")[2] for query, link in links.items()} == {
        "welcome": "",
        "due": "fees",
        "visas": "page=2",
        "early": "page=2",
    }


def test_the_preferred_domain_gains_only_in_relevance_order(tmp_path):
    engine = Engine.of(tmp_path, [page(f"{n}", f"parking {n}", domain=n) for n in range(2)])
    assert engine.names("parking", "relevance") == ["0", "1"]
    assert engine.names("parking", "relevance", prefer="d1") == ["1", "0"]
    assert engine.names("parking", "pagerank", prefer="d1") == ["0", "1"]
