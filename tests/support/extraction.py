"""Calls the extractor with keywords for headers and options."""

from multidict import CIMultiDict

from crawler import extraction
from crawler.extraction.options import ExtractOptions


def read_page(url, body, content_type="", refresh="", robots_tags=(), headers=(), **options):
    headers = CIMultiDict(headers)
    headers.extend({"Content-Type": content_type, "Refresh": refresh})
    headers.extend([("X-Robots-Tag", tag) for tag in robots_tags])
    return extraction.read_page(url, body, headers, ExtractOptions(**options))
