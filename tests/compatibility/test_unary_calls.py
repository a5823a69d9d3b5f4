"""A released coordinator builds a snapshot with one message to each call."""

import quadrank as api
from coordinator.ranking.remote import RemoteShard
from tests.support.random_web import random_web
from webcore.wire.client import SLOW
from webcore.wire.convert import fields_of, to_fields
from webcore.wire.streaming import request_kind


def test_the_unary_calls_build_the_same_snapshot(quadrank, monkeypatch):
    called = set()

    async def send(shard, method, request):
        called.add(method)
        message = request_kind(method)(**to_fields(request))
        return fields_of(await shard.worker.call(getattr(shard._stub, method), message, SLOW))

    monkeypatch.setattr(RemoteShard, "_send", send)
    with random_web(1) as web:
        api.run(web.roots, data=quadrank.data, workers=2)
    web.expected().check(quadrank)
    assert called >= {"Open", "Resolve", "Connect", "Step", "Measure", "Write", "Finish"}
