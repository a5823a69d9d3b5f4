"""Clients that keep asking a search server about a random web, and expect the same answers."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle

from tests.support.cli import eventually

_REQUESTS = [
    ("/search", {"q": "amber", "limit": 50}),
    ("/search", {"q": "basalt OR zebra", "order": "relevance", "limit": 3}),
    ("/search", {"q": "cobalts dune", "match": "forgiving"}),
    ("/search", {"q": "zebra"}),
    ("/suggest", {"q": "em"}),
    ("/top", {}),
]


class SteadyLoad:
    def __init__(self, server):
        self.answers, self.faults, self.ended = 0, [], threading.Event()
        self._server = server
        self._expected = [server.json(path, **query) for path, query in _REQUESTS]
        assert not any(each["partial"] for each in self._expected)

    def keep_asking(self):
        for (path, query), expected in cycle(zip(_REQUESTS, self._expected, strict=True)):
            if self.ended.wait(0.005):
                return
            try:
                assert self._server.json(path, **query) == expected
            except AssertionError as fault:
                self.faults.append(fault)
            self.answers += 1

    def until_under_replicated(self, is_so):
        """And then until some more answers have come."""
        calm = "\nquadrank_shards_under_replicated 0.0\n"
        eventually(lambda: (calm not in self._server.get("/metrics").text) == is_so)
        enough = self.answers + 5 * len(_REQUESTS)
        eventually(lambda: self.answers >= enough)
        assert self.faults[:1] == []


@contextmanager
def steady_load(server, clients=3):
    load = SteadyLoad(server)
    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(load.keep_asking) for _ in range(clients)]
        try:
            yield load
        finally:
            load.ended.set()
    for client in running:
        client.result()
    assert load.faults[:1] == []
