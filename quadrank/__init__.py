"""Quadrank: crawl many websites, rank their pages with one PageRank, and search them."""

from importlib import import_module
from typing import TYPE_CHECKING

from webcore.errors import QuadrankError as Error

__all__ = ["Error", "Report", "SearchIndex", "events", "open", "refresh", "remove", "run"]

if TYPE_CHECKING:
    from quadrank.api import Report, SearchIndex, events, open, refresh, remove, run
else:

    def __getattr__(name):
        """The API is imported on first use, so that the command line does not pay for it."""
        if name not in __all__:
            raise AttributeError(f"module 'quadrank' has no attribute {name!r}")
        return getattr(import_module("quadrank.api"), name)

    def __dir__():
        return __all__
