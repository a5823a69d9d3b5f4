"""A sample campus of eight departments, made by seeded code and served on one machine."""

from coordinator.demo.campus import domains
from coordinator.demo.departments import HOST_COUNT
from coordinator.demo.server import serving

__all__ = ["HOST_COUNT", "domains", "serving"]
