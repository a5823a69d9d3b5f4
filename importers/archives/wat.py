"""WAT records, which describe a response in JSON. Each becomes a page of its title and links."""

import html
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct, field
from multidict import CIMultiDict

from importers.archives.records import ArchivedResponse

_ENTITY = re.compile(r"&#?\w+;")  # older files keep them
_LINK_PATHS = ("A@/href", "AREA@/href", "FRAME@/src", "IFRAME@/src")
_OF_THE_BODY = ("Content-Encoding", "Transfer-Encoding", "Content-Length", "Content-Range")


class _Link(Struct):
    path: str = ""
    url: str = ""
    href: str = ""
    text: str = ""
    alt: str = ""
    rel: str = ""


class _Head(Struct, rename="pascal"):
    title: str = ""
    base: str = ""
    metas: list[dict[str, str]] = []


class _Html(Struct, rename="pascal"):
    head: _Head = field(default_factory=_Head)
    links: list[_Link] = []


class _Message(Struct, rename="pascal"):
    status: int = 200


class _Response(Struct):
    message: _Message = field(default_factory=_Message, name="Response-Message")
    headers: dict[str, str | list[str]] = field(default_factory=dict, name="Headers")
    page: _Html | None = field(default=None, name="HTML-Metadata")


class _Payload(Struct):
    response: _Response | None = field(default=None, name="HTTP-Response-Metadata")


class _WarcHeader(Struct):
    kind: str = field(default="response", name="WARC-Type")
    date: str = field(default="", name="WARC-Date")


class _Envelope(Struct):
    header: _WarcHeader = field(default_factory=_WarcHeader, name="WARC-Header-Metadata")
    payload: _Payload = field(default_factory=_Payload, name="Payload-Metadata")


class _Record(Struct, rename="pascal"):
    envelope: _Envelope = field(default_factory=_Envelope)


def described_response(block: bytes) -> tuple[ArchivedResponse, str] | None:
    """With its date, if it states one. None for anything else. Raises msgspec.DecodeError."""
    if b'"Envelope"' not in block:  # another tool's notes
        return None
    text = block.decode(errors="replace")
    envelope = msgspec.json.decode(text, type=_Record, strict=False).envelope
    if (response := envelope.payload.response) is None or envelope.header.kind != "response":
        return None
    headers = CIMultiDict(
        (name, each)
        for name, value in response.headers.items()
        for each in ([value] if isinstance(value, str) else value)
    )
    for name in _OF_THE_BODY:
        headers.popall(name, None)
    body = b""
    if response.page or "html" in headers.get("Content-Type", "").lower():
        headers["Content-Type"] = "text/html; charset=utf-8"
        body = "".join(_markup(response.page or _Html())).encode()
    status = response.message.status
    return ArchivedResponse(status, headers, body, is_outline=True), envelope.header.date


def _markup(page: _Html) -> Iterator[str]:
    yield f"<!doctype html><title>{_escaped(page.head.title)}</title>"
    if page.head.base:
        yield f'<base href="{_escaped(page.head.base)}">'
    for meta in page.head.metas:
        kept = (name for name in ("name", "http-equiv", "content") if name in meta)
        yield "<meta {}>".format(" ".join(f'{name}="{_escaped(meta[name])}"' for name in kept))
    for link in page.links:
        if link.path in _LINK_PATHS:
            url, rel, text = map(_escaped, (link.url or link.href, link.rel, link.text or link.alt))
            yield f'<p><a href="{url}" rel="{rel}">{text}</a>'


def _escaped(text: str) -> str:
    return html.escape(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
