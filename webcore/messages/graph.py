"""A shard's replies about its stored graph. See reading.proto."""

from typing import Literal

from msgspec import Struct


class Node(Struct, frozen=True):
    number: int
    url: str
    title: str
    document: bool
    domain: int
    depth: int
    score: float
    in_degree: int
    out_degree: int
    noindex: bool
    has_text: bool
    not_content: bool = False

    @property
    def kind(self) -> Literal["page", "document"]:
        return "document" if self.document else "page"


class UrlRecord(Struct, frozen=True):
    seen: bool
    outcome: str = ""  # empty if another shard owns the URL
    reason: str = ""
    depth: int = -1
    target: str = ""
    node: Node | None = None
    in_sitemap: bool = False
    kept: bool = False
    refreshed: str = ""  # when a refresh found this, if it was after the crawl
    is_unranked: bool = False  # the node is new since the ranking, and its score provisional


class Sources(Struct, frozen=True):
    """The pages that link to a target: those passing most score, and the nearest to a root."""

    count: int = 0
    strongest: list[Node] = []
    shallowest: Node | None = None
