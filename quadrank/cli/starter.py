"""`quadrank init`."""

from quadrank.cli.options import Json
from quadrank.cli.output import print_line, show
from quadrank.jobs import starter
from webcore.plaintext import counted


def init(options: starter.InitOptions, as_json: Json = False) -> None:
    """It never overwrites a file."""
    show(starter.init(options), as_json, _print_written)


def _print_written(written: starter.StarterConfig) -> None:
    print_line(f"Wrote {written.config} for {counted(len(written.sites), 'site')}")
    if written.has_passwords:
        print_line("It holds a password, so only you may read it.")
    print_line("To crawl, rank and serve search:")
    print_line()
    print_line(f"    {written.next}")
    print_line()
    print_line("For the web team's console, first run `quadrank user add NAME`, and add --console.")
