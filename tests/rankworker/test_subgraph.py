"""Building a shard's links in batches, against sets."""

import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from rankworker.graph import subgraph
from webcore.arrays import Strings, owners_of, starts_of
from webcore.messages.ranking import Destinations
from webcore.tables import NONE


@pytest.mark.parametrize("batch", [1, 7, 1000])
@pytest.mark.parametrize("seed", range(12))
def test_twins_pool_their_links_and_each_counts_once(seed, batch, monkeypatch):
    monkeypatch.setattr(subgraph, "_BATCH_LINKS", batch)
    rng = random.Random(seed)
    base, nodes, texts = rng.choice([0, 20]), seed, ["", "a", "b", "c"]
    own = range(base, base + nodes)
    node_of = [*own, *rng.choices([NONE, NONE, *own, 3, 19, 50, 2**31 - 1], k=15)]
    rng.shuffle(node_of)
    written = [
        [(rng.randrange(len(node_of)), rng.randrange(4)) for _ in range(rng.choice([0, 2, 20]))]
        * (node in own)
        for node in node_of
    ]
    columns = np.array([link for links in written for link in links], np.int32).reshape(-1, 2)
    table = SimpleNamespace(
        link_starts=starts_of([len(links) for links in written]),
        link_targets=columns[:, 0],
        link_anchors=columns[:, 1],
        anchors=Strings.of(texts),
    )
    node = np.array(node_of, np.int32)

    built = subgraph.build_subgraph(table, Destinations(node, node % 3, node, node), base, nodes)

    labelled = {
        (source, node_of[row], text)
        for source, links in zip(node_of, written, strict=True)
        for row, text in links
        if node_of[row] not in (NONE, source)
    }
    links = sorted({each[:2] for each in labelled})
    sources = base + owners_of(built.subgraph.link_starts)
    assert list(zip(sources, built.subgraph.link_targets, strict=True)) == links
    assert len(built.subgraph) == nodes
    assert built.cross_links == sum(a % 3 != b % 3 for a, b in links)
    anchors = Counter((target, text) for _, target, text in labelled if text)
    found = zip(built.anchor_nodes, built.anchor_texts, built.anchor_counts, strict=True)
    assert list(found) == sorted((*label, count) for label, count in anchors.items())
