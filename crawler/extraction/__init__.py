"""Bytes in; links, text and directives out, as a browser reads them. No I/O, and thread-safe."""

from crawler.extraction.limits import LimitExceeded
from crawler.extraction.page import Reading, read_page
from crawler.extraction.redirects import location_target
from crawler.extraction.sniffing import is_html
from crawler.extraction.text import check_selector

__all__ = ["LimitExceeded", "Reading", "check_selector", "is_html", "location_target", "read_page"]
