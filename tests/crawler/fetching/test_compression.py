import gzip
import random
import zlib
from contextlib import suppress

import brotli
import pytest
import zstandard

from crawler.compression import BadCompression, BodyDecoder

CODERS = [
    ("identity", bytes),
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=4)),
    ("zstd", zstandard.compress),
]


def decode(coding, data, limit=1 << 30, step=1 << 30):
    body = BodyDecoder(coding, limit)
    for offset in range(0, len(data), step):
        if not body.overflowed:
            body.feed(data[offset : offset + step])
    body.check_complete()
    return body.content(), body.overflowed


@pytest.mark.parametrize(("coding", "compress"), CODERS)
def test_any_body_comes_back_however_it_is_split(coding, compress):
    rng = random.Random(2)
    for size in (0, 1, 5000, 256 << 10, 512 << 10, 1_500_000):
        data = rng.randbytes(min(size, 3000)).ljust(size, b"a")
        for step in (1 if size <= 5000 else 777, 1 << 30):
            assert decode(coding, compress(data), step=step) == (data, False)


@pytest.mark.parametrize(("coding", "compress"), CODERS)
def test_the_limit_is_exact(coding, compress):
    data = b"0123456789" * 100_000
    assert decode(coding, compress(data), len(data)) == (data, False)
    assert decode(coding, compress(data), len(data) - 1) == (data[:-1], True)


@pytest.mark.parametrize(("coding", "compress"), CODERS[1:])
def test_every_cut_is_noticed(coding, compress):
    whole = compress(b"<p>Some text, and some more text")
    for length in range(1, len(whole)):
        with pytest.raises(BadCompression):
            decode(coding, whole[:length])


@pytest.mark.parametrize(("coding", "compress"), CODERS[1:])
def test_damage_raises_nothing_else(coding, compress):
    rng = random.Random(3)
    for _ in range(300):
        data = bytearray(compress(b"abc" * 500 + rng.randbytes(20)) + rng.randbytes(2))
        data[rng.randrange(len(data))] = rng.randrange(256)
        with suppress(BadCompression):
            assert len(decode(coding, bytes(data), 2000, step=7)[0]) <= 2000


@pytest.mark.parametrize("step", [1, 1000])
def test_members_are_joined_and_trailing_junk_is_ignored(step):
    members = gzip.compress(b"one ") + gzip.compress(b"two")
    assert decode("gzip", members + b"\n<!-- cached -->", step=step)[0] == b"one two"
    frames = zstandard.compress(b"one ") + zstandard.compress(b"two")
    assert decode("zstd", frames, step=step)[0] == b"one two"


def test_an_inner_layer_counts_against_the_limit():
    assert decode("gzip, gzip", gzip.compress(gzip.compress(b"") * 10_000), 50_000) == (b"", True)


def test_too_many_layers_are_refused():
    with pytest.raises(BadCompression, match="more than 3 times"):
        BodyDecoder("gzip,gzip,gzip,gzip", 100)
