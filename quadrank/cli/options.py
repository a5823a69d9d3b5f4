"""The options that several commands share, and that no job needs."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from webcore.settings import Match

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Host = Annotated[str, Option("--host", metavar="ADDRESS", help="The address to serve on.")]
Port = Annotated[int, Option("--port", metavar="N", help="The port to serve on; 0 is any.")]
MatchOption = Annotated[
    Match | None,
    Option("--match", help="Every word as typed, or any form of any. By default the config's."),
]
CheckDocuments = Annotated[
    bool,
    Option("--check-documents", help="Test links to PDFs and other documents with HEAD requests."),
]


class By(StrEnum):
    HOME = "home"
    HOST = "host"
    DOMAIN = "domain"
    NONE = "none"
