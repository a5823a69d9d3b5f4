"""A page in the compressed form that the journal stores."""

import threading
from typing import NamedTuple, Self

import zstandard
from msgspec import msgpack

from webcore.records import Links, Page, References, Text

_OUTLINES = msgpack.Decoder(tuple[str, Links])
_TEXTS = msgpack.Decoder(Text)
_REFERENCES = msgpack.Decoder(References)


class _Codecs(threading.local):
    """Codecs are reused, since creating one costs more than compressing a small page."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_CODECS = _Codecs()


class PackedPage(NamedTuple):
    """The outline (title and links) is compressed apart, so that a crawl never inflates text."""

    packed_outline: bytes
    packed_text: bytes

    @classmethod
    def of(cls, page: Page) -> Self:
        outline, text = msgpack.encode((page.text.title, page.links)), msgpack.encode(page.text)
        return cls(_CODECS.compress(outline), _CODECS.compress(text))

    @property
    def links(self) -> Links:
        return unpack_outline(self.packed_outline)[1]

    @property
    def text(self) -> Text:
        return unpack_text(self.packed_text)


def unpack_outline(packed: bytes) -> tuple[str, Links]:
    return _OUTLINES.decode(_CODECS.decompress(packed))


def unpack_text(packed: bytes) -> Text:
    return _TEXTS.decode(_CODECS.decompress(packed))


def pack_references(references: References) -> bytes:
    return _CODECS.compress(msgpack.encode(references))


def unpack_references(packed: bytes | memoryview) -> References:
    return _REFERENCES.decode(_CODECS.decompress(packed))
