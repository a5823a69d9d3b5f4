"""Messages between the shards of a crawl, which the coordinator relays without reading them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from msgspec import msgpack

from webcore.messages.crawl import Transfer

Value = TypeVar("Value")

_PIECE_BYTES = 1 << 20


class Mailbox:
    """Values from one sender arrive in the order in which they were sent."""

    def __init__(self, shard: int, post: Callable[[Transfer], None]) -> None:
        self._shard, self._post = shard, post
        self._pieces: dict[int, asyncio.Queue[Transfer]] = defaultdict(asyncio.Queue)

    def send(self, shard: int, value: object) -> None:
        data = msgpack.encode(value)
        for start in range(0, len(data), _PIECE_BYTES):
            end = start + _PIECE_BYTES
            piece = Transfer(shard, self._shard, data[start:end], is_last=end >= len(data))
            (self.deliver if shard == self._shard else self._post)(piece)

    def deliver(self, piece: Transfer) -> None:
        self._pieces[piece.sender].put_nowait(piece)

    async def receive(self, sender: int, kind: type[Value]) -> Value:
        data = bytearray()
        while True:
            piece = await self._pieces[sender].get()
            data += piece.data
            if piece.is_last:
                return msgpack.decode(data, type=kind)
