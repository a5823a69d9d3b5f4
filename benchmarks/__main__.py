"""Run the benchmarks, or those that are named, on a machine that is doing nothing else."""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

import psutil

NAMES = ("crawl", "pagerank", "search", "refresh", "failover", "console", "domains", "scale")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="|".join(NAMES))
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--queries", type=Path, help="for search: a file as for `quadrank evaluate`")
parser.add_argument(
    "--pages", type=int, default=1_000_000, help="for scale, which runs a tenth too"
)
parser.add_argument(
    "--against",
    type=Path,
    action="append",
    default=[],
    metavar="PATH",
    help="another checkout's `quadrank` executable, to run beside this one; may be repeated",
)
options = parser.parse_args()
for path in options.against:
    if not (path.is_file() and os.access(path, os.X_OK)):
        parser.error(f"{path} is no executable; name one like ../old/.venv/bin/quadrank")
if unknown := set(options.names) - set(NAMES):
    parser.error(f"there is no benchmark {unknown.pop()}; choose from {', '.join(NAMES)}")

memory = psutil.virtual_memory().total / 2**30
print(f"{os.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}")
for name in options.names or NAMES:
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        import_module(f"benchmarks.{name}").main(Path(scratch), options)
