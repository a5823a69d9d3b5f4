"""Bytes in; links, text and directives out, as a browser reads them. No I/O, and thread-safe."""

from crawler.reading.limits import LimitExceeded
from crawler.reading.page import Reading, read_page
from crawler.reading.redirects import location_target
from crawler.reading.sniffing import is_html
from crawler.reading.text import check_selector

__all__ = ["LimitExceeded", "Reading", "check_selector", "is_html", "location_target", "read_page"]
