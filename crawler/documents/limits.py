"""Limits on the cost of reading one document."""

MAX_DOCUMENT_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 256 << 20  # of a ZIP container
DOCUMENT_SECONDS = 30  # of CPU time

# These cut the text short, and the document is still read.
MAX_PAGES = 3_000  # of a PDF
MAX_PARAGRAPHS = 200_000
MAX_CHARACTERS = 5_000_000


class Unreadable(Exception):
    """The document gives no text. The message says why, worded for a site's owner."""


class Damaged(Unreadable):
    def __init__(self, reason: str = "it is damaged") -> None:
        super().__init__(reason)


class UnknownFormat(Damaged):
    """The container may hold something else, such as an installer or a folder of files."""
