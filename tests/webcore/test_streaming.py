"""Messages in chunks, and the tallies that travel in them."""

import asyncio
from collections import Counter

import numpy as np
import pytest

from webcore.arrays import Strings
from webcore.errors import WorkerLostError
from webcore.messages.ranking import Anchors, BoundaryNodes, Connected
from webcore.stubs import building_pb2 as pb
from webcore.tally import KeyCounts, pool
from webcore.wire import streaming
from webcore.wire.convert import from_fields, from_message, to_fields


def connected(rows):
    texts = Strings.of("é" * (n % 4) for n in range(rows))
    anchors = Anchors(np.arange(rows, dtype=np.int32), texts, np.arange(2 * rows)[::2])
    return Connected(3, 2, anchors, BoundaryNodes(np.zeros(0, np.int32), np.ones(rows, np.uint8)))


def received(chunks):
    async def stream():
        for chunk in chunks:
            yield pb.Chunk.FromString(chunk.SerializeToString())

    return asyncio.run(streaming.from_chunks(stream(), streaming.reply_kind))[1]


@pytest.mark.parametrize("size", [1, 7, 8, 1000])
@pytest.mark.parametrize("rows", [0, 1, 2, 50])
def test_chunks_are_bounded_and_carry_what_one_message_would(rows, size, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_BYTES", size)
    whole = pb.Connected(**to_fields(connected(rows)))
    chunks = list(streaming.to_chunks("Connect", pb.Connected, connected(rows)))
    assert max(len(chunk.data) + len(chunk.message) for chunk in chunks) <= size + 8
    for value in from_fields(received(chunks), Connected), from_message(whole, Connected):
        assert pb.Connected(**to_fields(value)) == whole
        assert list(value.anchors.text.take(np.arange(rows))) == [
            "é" * (n % 4) for n in range(rows)
        ]
    with pytest.raises(WorkerLostError, match="cut short"):
        received(chunks[:-1])


def test_pooled_tallies_have_the_counts_of_all():
    rng, totals, tallies = np.random.default_rng(0), Counter(), []
    for size in [0, 200, *rng.integers(30, size=40)]:
        keys = rng.choice(400, size, replace=False).astype(np.uint64) << np.uint64(55)
        tallies.append(tally := KeyCounts(keys, rng.integers(1, 9, size)))
        totals.update(dict(zip(keys.tolist(), tally.counts.tolist(), strict=True)))
    for tally, pooled in zip(tallies, pool(tallies), strict=True):
        assert pooled.counts.tolist() == [totals[key] for key in tally.keys.tolist()]
