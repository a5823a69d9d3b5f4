"""Record a release's public surface in tests/compatibility/releases/NAME.json.

Install the release in a virtual environment of its own, and run:

    python -m scripts.record_surface NAME PATH/TO/VENV

A recording never changes. If the release has new config keys, or new commands or routes that
answer in JSON, first add them to tests/compatibility/surface.py.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from tests.compatibility.surface import observe
from tests.support import cli


def known_config_keys(quadrank):
    """The release lists a table's keys when it refuses an unknown one."""
    for table in ("", "[crawl]", "[rank]", "[search]", "[cluster]", "[[domain]]"):
        quadrank.configure(f"{table}\nzzzz = 1\n")
        listed = re.search(r"the keys there are (.*)", quadrank("run", status=2).stderr)[1]
        yield from (f"{table.strip('[]')}.{key}".lstrip(".") for key in listed.split(", "))


if __name__ == "__main__":
    name, programs = sys.argv[1], Path(sys.argv[2]).absolute() / "bin"
    cli.COMMAND = (programs / "quadrank",)
    with tempfile.TemporaryDirectory() as scratch:
        known = set(known_config_keys(cli.Quadrank(Path(scratch, "keys"))))
        surface = observe(cli.Quadrank(Path(scratch, "surface")), programs / "python")
    if unset := known - set(surface["config"]):
        sys.exit(f"every_key in tests/compatibility/surface.py must also set {sorted(unset)}")
    with (Path(__file__).parents[1] / f"tests/compatibility/releases/{name}.json").open("x") as out:
        print(json.dumps(surface, indent=0, sort_keys=True), file=out)
