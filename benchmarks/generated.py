"""Websites of any size, made from a seed as they are asked for.

Usage: python -m benchmarks.generated DOMAINS PAGES_EACH
"""

import asyncio
import random
import struct
import sys
from contextlib import closing, contextmanager
from hashlib import shake_128
from http.client import HTTPConnection

import numpy as np
import uvloop

from benchmarks.measuring import running

BRANCHES = 11  # so that 177,000 pages lie within five links of a root
LINKS, ACROSS = 9, 0.04  # besides a page's branches
PARAGRAPHS, PARAGRAPH_WORDS = 4, 50
PROSE_WORDS = 3_000_000  # of the one text from which all pages quote
_DRAWS, _DRAW_RANGE = struct.Struct(f"<{1 + PARAGRAPHS + BRANCHES + 4 * LINKS}I"), 2**32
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
        ranks = (500_000 ** np.random.default_rng(0).random(PROSE_WORDS)).astype(int)
        vocabulary = np.array([word(rank).encode() + b" " for rank in range(500_000)], object)
        self._prose = b"".join(vocabulary[ranks])
        lengths = np.fromiter(map(len, vocabulary), np.int32)[ranks]
        self._starts = np.append(0, np.cumsum(lengths)).astype(np.int32).data

    def html(self, domain, number):
        """The server shares the cores, so a text is one slice, and all draws are one hash."""
        identity, size, prose, starts = (
            domain * self.size + number,
            self.size,
            self._prose,
            self._starts,
        )
        draw = iter(_DRAWS.unpack(shake_128(identity.to_bytes(8)).digest(_DRAWS.size))).__next__

        def words(count):
            first = draw() % (PROSE_WORDS - count)
            return prose[starts[first] : starts[first + count] - 1]

        def link(target, root=b"/"):
            if target:
                return b'<li><a href="%bp/%d.html">%b</a>' % (root, target, words(2))
            return b'<li><a href="%b">%b</a>' % (root, words(2))

        first, own = number * BRANCHES + 1, word(10**6 + identity).encode()
        parts = [b"<!doctype html><title>%b</title><h1>%b</h1>" % (words(4), own)]
        parts += [b"<p>%b</p>" % words(PARAGRAPH_WORDS) for _ in range(PARAGRAPHS)]
        parts += [b"<ul>", *map(link, range(first, min(first + BRANCHES, size)))]
        for _ in range(LINKS):
            is_across = draw() < ACROSS * _DRAW_RANGE
            root = self.roots[draw() % len(self.roots)].encode() if is_across else b"/"
            parts.append(link(int(size * (draw() / _DRAW_RANGE) ** 3), root))
        return b"".join(parts) + self.added.get((domain, number), b"")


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
