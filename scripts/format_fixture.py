"""Make tests/formats/N.tar.xz with a release that writes format N. Such a file never changes.

Install the release in a virtual environment of its own, and run:

    python -m scripts.format_fixture N PATH/TO/VENV

The file holds the data folders that tests/compatibility/data_folder.py describes, and what the
release answered from them, before and after it went on with them.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.compatibility.data_folder import PORTS, SAVED, fill, later_answers, stored_answers
from tests.compatibility.sample_web import sample_web
from tests.support import cli

if __name__ == "__main__":
    target = Path(__file__).parents[1] / f"tests/formats/{sys.argv[1]}.tar.xz"
    cli.COMMAND = (Path(sys.argv[2]).absolute() / "bin/quadrank",)
    with tempfile.TemporaryDirectory() as scratch, sample_web(PORTS) as sites:
        first, copy = cli.Quadrank(Path(scratch, "first")), Path(scratch, "copy")
        fill(first, *sites, int(sys.argv[1]))
        kept = first.folder.rename(Path(scratch, "kept"))  # the config's path is gone, as in tests
        for lock in kept.glob("*/lock"):
            lock.unlink()  # it names this machine
        reader = cli.Quadrank(shutil.copytree(kept, copy))
        stored = stored_answers(reader)
        later, requests = later_answers(reader, *sites)
        recorded = {"stored": stored, "later": later, "requests": requests}
        (kept / "answers.json").write_text(json.dumps(recorded))
        with tarfile.open(target, "x:xz") as archive:
            for name in (first.data.name, SAVED[1], "quadrank.toml", "answers.json"):
                archive.add(kept / name, name)
