"""Each limit, tried by a process whose memory is capped far below what the server sends."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import brotli
import pytest
import zstandard

from tests.support.webserver import Misbehaviour, Response, Site, endless, plain

CLIENT = """
import asyncio, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
from tests.support.visiting import lone_visitor

async def main(root, *paths):
    async with lone_visitor(root + "/") as visitor:
        visits = [(await visitor.visit(root + path))[0] for path in paths]
        problems = (await visitor.sitemaps(root)).problems
    print(json.dumps([[f"{visit.outcome}: {visit.reason}" for visit in visits], problems]))

asyncio.run(main(*sys.argv[1:]))
"""
MEBIBYTE = b"<p>more " * (1 << 17)


def gzip_bomb():
    """Identical blocks can be repeated, so a gibibyte costs the compression of a mebibyte."""
    stream = zlib.compressobj(wbits=31)
    first, block = (stream.compress(MEBIBYTE) + stream.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * 1023


def brotli_bomb():
    stream = brotli.Compressor(quality=2)
    return b"".join(stream.process(MEBIBYTE) for _ in range(512)) + stream.finish()


def endless_head(line):
    def act(connection, stopping):
        connection.sendall(b"HTTP/1.1 200 OK\r\nX-First: ")
        while not stopping.is_set():
            connection.sendall(line * 1000)

    return Misbehaviour(act)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_one_url_alone_is_refused_at_each_limit():
    too_large = "refused: the page is larger than the limit of 32 MiB"
    headers = "refused: the answer is past the limit of 500 headers of 256 KiB each"
    bombs = {
        "gzip": gzip_bomb(),
        "br": brotli_bomb(),
        "zstd": zstandard.compress(MEBIBYTE * 64) * 64,
        "gzip,zstd": zstandard.compress(gzip_bomb()),
    }
    cases = {
        **{
            f"/{coding}": (Response(bomb, headers={"Content-Encoding": coding}), too_large)
            for coding, bomb in bombs.items()
        },
        "/endless": (endless(), too_large),
        "/long-header": (endless_head(b"x" * 100), headers),
        "/many-headers": (endless_head(b"x\r\nX-More: "), headers),
        "/" + "a" * 5000: ("", "refused: the URL is longer than the limit of 4,096"),
        "/nested": ("<div>" * 200_000, "refused: "),
        "/links": ("".join(f"<a href={n}></a>" for n in range(100_001)), "refused: "),
        "/fine": ("<p>Hello", "page: "),
    }
    pages = {path: page for path, (page, _) in cases.items()}
    pages["/robots.txt"] = Response(bombs["gzip"], headers={"Content-Encoding": "gzip"})
    pages["/sitemap.xml"] = plain(bombs["gzip"])
    with Site(pages) as site:
        command = [sys.executable, "-c", CLIENT, site.url(""), *cases]
        repository = Path(__file__).parents[3]
        done = subprocess.run(command, cwd=repository, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    answers, problems = json.loads(done.stdout)
    for answer, (path, (_, expected)) in zip(answers, cases.items(), strict=True):
        assert answer.startswith(expected), path
    assert problems == [f"sitemap {site.url('/sitemap.xml')}: only the first 64 MiB were read"]
