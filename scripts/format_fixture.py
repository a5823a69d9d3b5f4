"""Make tests/formats/N.tar.gz for the present format N. One that is released never changes.

It holds a data folder with a labelled crawl, an import and an interrupted crawl, and what the
commands printed for it. Run it as: python -m scripts.format_fixture
"""

import json
import tarfile
import tempfile
from pathlib import Path

from tests.support.cli import Quadrank, eventually
from tests.support.random_web import random_web
from tests.support.webserver import silence
from webcore.files import FORMAT_VERSION

QUERIES = ("amber", '"dune ember"', "fj* -cobalt")


def fill(quadrank):
    (quadrank.folder / "edges.tsv").write_text("a\tb\nb\tc\nc\ta\nd\ta\n")
    with random_web(1, sites=2, size=60) as web:
        quadrank("run", *web.roots, "--label", "first")
        quadrank("import", "edges.tsv")
        web.forget_requests()
        web.sites[1].pages |= dict.fromkeys(set(web.sites[1].pages) - {"/"}, silence())
        with quadrank.start("crawl") as crawl:
            eventually(lambda: len(web.requests()) > 12)
            crawl.kill()
    (quadrank.data / "lock").unlink()  # it names this machine


def printed(quadrank):
    names = ("nodes", "links", "urls")
    return {
        "tables": {n: {t: quadrank.table(t, "--snapshot", n) for t in names} for n in "12"},
        "searches": {q: [r["url"] for r in quadrank.json("search", q)["results"]] for q in QUERIES},
    }


if __name__ == "__main__":
    target = Path(__file__).parents[1] / f"tests/formats/{FORMAT_VERSION}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        quadrank = Quadrank(Path(scratch))
        fill(quadrank)
        (quadrank.folder / "printed.json").write_text(json.dumps(printed(quadrank)))
        with tarfile.open(target, "x:gz") as archive:
            for name in (quadrank.data.name, "printed.json"):
                archive.add(quadrank.folder / name, name)
