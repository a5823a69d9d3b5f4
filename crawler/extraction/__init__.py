"""HTML extraction: a page's links, text and directives. No I/O, and thread-safe."""

from crawler.extraction.limits import LimitExceeded
from crawler.extraction.page import read_page
from crawler.extraction.redirects import location_target
from crawler.extraction.sniffing import is_html
from crawler.extraction.text import check_selector

__all__ = ["LimitExceeded", "check_selector", "is_html", "location_target", "read_page"]
