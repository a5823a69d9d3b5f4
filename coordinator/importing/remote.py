"""One shard's intake, called over gRPC."""

from typing import Any

from webcore.messages.importing import Host, LinkBatch, Mentions, OutcomeCount
from webcore.stubs import importing_pb2 as pb
from webcore.stubs.importing_pb2_grpc import ImportingStub
from webcore.wire.client import SLOW, Worker
from webcore.wire.convert import from_message, to_fields


class RemoteIntake:
    def __init__(self, worker: Worker, lease: str, corpus: int, name: str) -> None:
        self._worker = worker
        self._ref = pb.Intake(lease=lease, corpus=corpus, shard=name)
        self._stub = ImportingStub(worker.channel)

    async def begin(self, position: int, shards: int, archives: bool) -> None:
        fields = {"position": position, "shards": shards, "archives": archives}
        await self._call(self._stub.Begin, pb.BeginRequest, **fields)

    async def add(self, content: LinkBatch | bytes) -> None:
        field = "captures" if isinstance(content, bytes) else "links"
        await self._call(self._stub.Add, pb.AddRequest, **{field: content})

    async def exchange(self, mentions: Mentions) -> Mentions:
        reply = await self._call(self._stub.Exchange, pb.ExchangeRequest, mentions=mentions)
        return from_message(reply, Mentions)

    async def survey(self) -> list[Host]:
        reply = await self._worker.call(self._stub.Survey, self._ref, SLOW)
        return [from_message(host, Host) for host in reply.hosts]

    async def seal(self, domains: list[str]) -> list[OutcomeCount]:
        reply = await self._call(self._stub.Seal, pb.SealRequest, domains=domains)
        return [from_message(count, OutcomeCount) for count in reply.counts]

    async def _call(self, method: Any, request: Any, **fields: object) -> Any:
        message = request(
            intake=self._ref, **{name: to_fields(each) for name, each in fields.items()}
        )
        return await self._worker.call(method, message, SLOW)
