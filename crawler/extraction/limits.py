"""Limits on the cost of extracting one page. Each is far above what real sites need."""

MAX_MEMORY = 1 << 30  # of an extraction process
PAGE_SECONDS = 3  # of CPU time, and one more for each MiB
FEED_SECONDS = 15  # of CPU time
MAX_TAGS = 1_000_000
MAX_BASE_LENGTH = 16_384
MAX_BLOCKS = 1_000_000  # of text; a form feed parts them as a tag does
MAX_LINKS = 100_000
MAX_LINK_CHARACTERS = 50_000_000  # of all addresses, and of all text inside links

# These cut a value short, and the page is still read.
MAX_HREF_LENGTH = 65_536  # far past the limit for a URL, so its target is refused
MAX_KEYWORDS_LENGTH = 4_096  # of a rel attribute or of robots directives
MAX_RESOURCES = 2_000  # images, scripts and styles that the audit is told of


class LimitExceeded(Exception):
    """The page is past a limit, and is not read."""
