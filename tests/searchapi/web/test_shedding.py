"""Thirty clients send costly requests, more than the worker can answer within the deadline."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Site

CLIENTS = 30
WORDS = [f"{a}{b}ium" for a in "bcdfg" for b in "aeiou"]

FLOODS = {
    "repeated": lambda n: ("/search", {"q": "costly"}),
    "each another": lambda n: ("/search", {"q": f"costly -x{n:04}"}),
    "forgiving": lambda n: ("/search", {"q": "costly", "match": "forgiving"}),
    "pasted, each another": lambda n: (
        "/search",
        {"q": f"costly {' '.join(WORDS)} {n}", "match": "forgiving", "order": "relevance"},
    ),
    "suggestions": lambda n: ("/suggest", {"q": "costly a"}),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("shedding"))
    with Site({"/": f"<p>amber costly {' '.join(WORDS)}"}) as site:
        quadrank("run", site.url())
    with quadrank.with_fault("slow_queries") as switch, quadrank.serving() as server:
        switch.touch()
        yield server
        assert "Traceback" not in server.process.output


def outcome(response):
    answer = json.loads(response.text)
    if response.status == 503:
        return answer["error"], response.headers["Retry-After"]
    return "partial" if answer["partial"] else bool(answer.get("total") or answer["suggestions"])


@pytest.mark.parametrize("flood", FLOODS)
@pytest.mark.slow
def test_cheap_queries_get_whole_answers_while_costly_ones_are_shed(server, flood):
    costly, numbers, finished = Counter(), count(), threading.Event()

    def keep_asking():
        while not finished.is_set():
            path, query = FLOODS[flood](next(numbers))
            costly[outcome(server.get(path, **query))] += 1

    for text in ("amber", "amber -x00000"):  # so that the costly ones come as a surprise
        assert outcome(server.get("/search", q=text)) is True
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_asking) for _ in range(CLIENTS)]
        try:
            eventually(lambda: costly["overloaded", "1"], 30)
            cheap = [
                outcome(server.get(path, **query))
                for word in WORDS[:3]
                for path, query in (
                    ("/search", {"q": word}),
                    ("/search", {"q": f"{word}s", "match": "forgiving"}),
                    ("/suggest", {"q": word[:3]}),
                )
            ]
        finally:
            finished.set()
    for each in clients:
        each.result()
    assert cheap == [True] * 9
    assert costly.keys() == {True, ("overloaded", "1")}
