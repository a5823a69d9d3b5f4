"""A sample campus of eight departments, made by seeded code and served on one machine."""

from quadrank.demo.campus import domains
from quadrank.demo.server import serving
from quadrank.demo.website import HOST_COUNT

__all__ = ["HOST_COUNT", "domains", "serving"]
