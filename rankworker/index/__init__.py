"""A shard's search index: building it, updating it, and answering from it."""

from rankworker.index.build import IndexBuild, WrittenIndex, write_empty_index
from rankworker.index.pages import IndexPage, PageDigests
from rankworker.index.reader import ShardIndex

__all__ = [
    "IndexBuild",
    "IndexPage",
    "PageDigests",
    "ShardIndex",
    "WrittenIndex",
    "write_empty_index",
]
