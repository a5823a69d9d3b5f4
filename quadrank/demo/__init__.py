"""A sample campus of eight departments, made by seeded code and served on one machine."""

from quadrank.demo.campus import domains
from quadrank.demo.departments import HOST_COUNT
from quadrank.demo.server import serving

__all__ = ["HOST_COUNT", "domains", "serving"]
