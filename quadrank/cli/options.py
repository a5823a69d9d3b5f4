"""The options that several commands share, and that no job needs."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from typer import Option

from webcore.errors import UsageError
from webcore.settings import Match

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_CONSOLE_PORT = 8001

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Host = Annotated[str, Option("--host", metavar="ADDRESS", help="The address to serve on.")]
Port = Annotated[int, Option("--port", metavar="N", help="The port to serve on; 0 is any.")]
MatchOption = Annotated[
    Match | None,
    Option("--match", help="Every word as typed, or any form of any. By default the config's."),
]


@dataclass(kw_only=True)
class Checks:
    """The parts of an audit that send requests."""

    check_documents: Annotated[
        bool, Option("--check-documents", help="Test links to PDFs and other documents.")
    ] = False
    check_external: Annotated[
        bool, Option("--check-external", help="Test links to other people's sites, politely.")
    ] = False
    check_resources: Annotated[
        bool, Option("--check-resources", help="Test images, scripts, styles and canonical URLs.")
    ] = False


@dataclass(kw_only=True)
class ConsoleOptions:
    console: Annotated[bool, Option("--console", help="Serve the console too.")] = False
    console_host: Annotated[
        str | None, Option(metavar="ADDRESS", help=f"Its address.  [default: {DEFAULT_HOST}]")
    ] = None
    console_port: Annotated[
        int | None, Option(metavar="N", help=f"Its port.  [default: {DEFAULT_CONSOLE_PORT}]")
    ] = None

    def address(self) -> tuple[str, int] | None:
        host, port = self.console_host, self.console_port
        if self.console:
            return host or DEFAULT_HOST, DEFAULT_CONSOLE_PORT if port is None else port
        if host or port is not None:
            raise UsageError("--console-host and --console-port go with --console")
        return None


class By(StrEnum):
    HOME = "home"
    HOST = "host"
    DOMAIN = "domain"
    NONE = "none"
