"""A shard's search index: building it, and answering from it."""

from rankworker.index.blocks import count_blocks
from rankworker.index.pages import IndexPage
from rankworker.index.reader import Index
from rankworker.index.statistics import index_tally, write_statistics
from rankworker.index.writer import write_index

__all__ = ["Index", "IndexPage", "count_blocks", "index_tally", "write_index", "write_statistics"]
