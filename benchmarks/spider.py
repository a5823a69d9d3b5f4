"""The peer for crawling: Scrapy fetches to depth 5, and saves each page's text and links.

It reads links with XPath and not with LinkExtractor, which would make it several times slower.
Usage: spider.py OUTPUT ROOT...
"""

import sys
from urllib.parse import urljoin

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse


class Manuals(Spider):
    name = "manuals"

    def __init__(self, roots):
        super().__init__(start_urls=roots)
        self.roots, self.known = tuple(roots), set(roots)

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            tree = response.selector.root
            written = {href.split("#", 1)[0] for href in tree.xpath("//a/@href")}
            targets = {urljoin(response.url, href) for href in written}
            yield {
                "url": response.url,
                "links": list(targets),
                "text": tree.xpath("string(//body)"),
            }
            new = targets - self.known
            self.known |= new
            yield from (Request(url) for url in new if self.is_page(url))

    def is_page(self, url):
        return url.startswith(self.roots) and url.endswith(("/", ".html"))


if __name__ == "__main__":
    breadth_first = {
        "DEPTH_PRIORITY": 1,
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    }
    at_full_speed = {
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
        "DOWNLOAD_DELAY": 0,
    }
    quietly = {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "HTTPPROXY_ENABLED": False}
    output = {"FEEDS": {sys.argv[1]: {"format": "jsonlines", "overwrite": True}}}
    crawler = CrawlerProcess({"DEPTH_LIMIT": 5} | breadth_first | at_full_speed | quietly | output)
    crawler.crawl(Manuals, roots=sys.argv[2:])
    crawler.start()
