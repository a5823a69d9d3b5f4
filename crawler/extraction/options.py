"""What an extraction depends on besides the response: the settings, and the extractor's version."""

from msgspec import Struct

# Increase it when extraction changes, so that a recrawl extracts every page again.
EXTRACTOR_VERSION = 3


class ExtractOptions(Struct, frozen=True):
    """Every field feeds the extractor fingerprint, and is sent to other processes."""

    agent: str = "quadrank"  # the product token that robots directives may address
    ignore_selectors: tuple[str, ...] = ()  # each has passed `check_selector`
    markup: bool = False  # record the evidence on duplicates and pages that are no content
    pagination: bool = False  # `rel=next` and `hreflang` make links
    documents: bool = False  # read PDF, office and text files
    feeds: bool = False  # record the feeds that a page announces
    as_feed: bool = False  # the content is itself a feed


DEFAULT_OPTIONS = ExtractOptions()
