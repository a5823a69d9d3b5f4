"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_DATA = Path("quadrank-data")
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_TOP = 250
MAX_WORKERS = 256

Data = Annotated[
    Path, Option("--data", envvar="QUADRANK_DATA", metavar="DIR", help="Where the state lives.")
]
Config = Annotated[
    Path | None,
    Option(
        "--config",
        "-c",
        envvar="QUADRANK_CONFIG",
        metavar="FILE",
        help="The config. By default the one used last, or ./quadrank.toml.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Snapshot = Annotated[
    str | None,
    Option("--snapshot", metavar="NUMBER|LABEL", help="Another than the published snapshot."),
]
Top = Annotated[
    int, Option("--top", min=0, max=2**31 - 1, metavar="N", help="How many scores to list.")
]
Workers = Annotated[
    int | None,
    Option(
        "--workers",
        min=1,
        max=MAX_WORKERS,
        metavar="N",
        help="Local workers. By default one for each shard, up to 8.",
    ),
]
Host = Annotated[str, Option("--host", metavar="ADDRESS", help="The address to serve on.")]
Port = Annotated[int, Option("--port", metavar="N", help="The port to serve on; 0 is any.")]

Roots = Annotated[
    list[str] | None,
    Argument(metavar="[URL]...", help="The sites' roots. By default those of the last crawl."),
]
Sites = Annotated[
    Path | None, Option("--sites", metavar="FILE", help="A list or CSV file of root URLs.")
]
Depth = Annotated[
    int | None, Option("--depth", metavar="N", help="Links to follow from a root.  [default: 5]")
]
Rate = Annotated[
    float | None,
    Option("--rate", metavar="N", help="Requests a second to one host; 0 is no cap.  [default: 5]"),
]
Resolve = Annotated[
    list[str] | None,
    Option("--resolve", metavar="HOST:PORT:ADDRESS", help="Stands in for DNS, as in curl."),
]
Only = Annotated[
    list[str] | None,
    Option("--only", metavar="DOMAIN", help="Fetch only this domain, by name or URL. Repeatable."),
]
Force = Annotated[
    bool, Option("--force", help="Accept a domain that is down, or has lost half its pages.")
]

Damping = Annotated[
    float | None, Option("--damping", metavar="D", help="From 0 to 1.  [default: 0.85]")
]
Rounds = Annotated[
    int | None, Option("--rounds", metavar="N", help="The most rounds, up to 25.  [default: 25]")
]
Sweeps = Annotated[
    int | None,
    Option("--sweeps", metavar="N", help="Local sweeps a round; 1 is the textbook.  [default: 10]"),
]
Label = Annotated[
    str, Option("--label", metavar="TEXT", help="Names the snapshot, and keeps it for good.")
]
