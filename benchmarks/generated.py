"""Websites of any size, made from a seed as they are asked for.

Usage: python -m benchmarks.generated DOMAINS PAGES_EACH
"""

import asyncio
import random
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import numpy as np
import uvloop

from benchmarks.measuring import running

BRANCHES = 11  # so that 177,000 pages lie within five links of a root
LINKS, ACROSS = 9, 0.04  # besides a page's branches
PARAGRAPHS, PARAGRAPH_WORDS = 4, 50
_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]


def word(rank):
    letters, rank = "", rank + len(_SYLLABLES) ** 2  # three syllables or more: never a stop word
    while rank:
        rank, syllable = divmod(rank, len(_SYLLABLES))
        letters += _SYLLABLES[syllable]
    return letters


def queries(count=400):
    """One or two words, from the commonest down to those of one page in ten thousand."""
    rng = random.Random(0)
    lengths = rng.choices([1, 2], k=count)
    return [" ".join(word(int(100_000 ** rng.random())) for _ in range(n)) for n in lengths]


class Pages:
    """Words follow Zipf's law, and each page adds one of its own."""

    def __init__(self, size):
        self.size, self.roots = size, []
        self.added = {}  # words, by domain and page
        ranks = (500_000 ** np.random.default_rng(0).random(3_000_000)).astype(int)
        vocabulary = [word(rank) for rank in range(500_000)]
        self._prose = [vocabulary[rank] for rank in ranks.tolist()]

    def html(self, domain, number):
        identity = domain * self.size + number
        draw = random.Random(identity).random

        def words(count):
            start = int(draw() * (len(self._prose) - count))
            return " ".join(self._prose[start : start + count])

        def link(target, root="/"):
            return f'<li><a href="{root}{f"p/{target}.html" if target else ""}">{words(2)}</a>'

        first = number * BRANCHES + 1
        parts = [f"<!doctype html><title>{words(4)}</title><h1>{word(10**6 + identity)}</h1>"]
        parts += [f"<p>{words(PARAGRAPH_WORDS)}</p>" for _ in range(PARAGRAPHS)]
        parts += ["<ul>", *map(link, range(first, min(first + BRANCHES, self.size)))]
        for _ in range(LINKS):
            root = self.roots[int(draw() * len(self.roots))] if draw() < ACROSS else "/"
            parts.append(link(int(self.size * draw() ** 3), root))
        return "".join(parts).encode() + self.added.get((domain, number), b"")


class _Connection(asyncio.Protocol):
    def __init__(self, pages, domain):
        self._pages, self._domain, self._unread = pages, domain, b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        *requests, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for request in requests:
            path = request.split(b" ", 2)[1]
            if path.startswith(b"/add/"):
                _, _, number, added = path.split(b"/")
                self._pages.added[self._domain, int(number)] = b"<p>" + added
            is_page = path == b"/" or path.startswith(b"/p/")
            body = self._pages.html(self._domain, int(path[3:-5] or 0)) if is_page else b""
            head = b"HTTP/1.1 %b\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n"
            self._transport.write(head % (b"200 OK" if is_page else b"404 No", len(body)) + body)


async def _serve(domains, size):
    pages, loop, servers = Pages(size), asyncio.get_running_loop(), []
    for domain in range(domains):
        servers.append(
            await loop.create_server(lambda n=domain: _Connection(pages, n), "127.0.0.1", 0)
        )
    pages.roots = [f"http://127.0.0.1:{each.sockets[0].getsockname()[1]}/" for each in servers]
    print("roots:", *pages.roots, flush=True)
    await asyncio.Event().wait()


def add_word(url, added):
    """Change the page at `url`, which is not a root."""
    root, _, name = url.partition("/p/")
    with closing(HTTPConnection(root.removeprefix("http://"))) as connection:
        connection.request("GET", f"/add/{name.removesuffix('.html')}/{added}")
        connection.getresponse()


@contextmanager
def served(domains, size):
    """Yields the roots."""
    command = (sys.executable, "-m", "benchmarks.generated", domains, size)
    with running(*command, ready=r"roots: (.*)\n") as (_, found):
        yield found[1].split()


if __name__ == "__main__":
    uvloop.run(_serve(*map(int, sys.argv[1:])))
