"""The manuals, from start to searchable, beside peers that only crawl."""

import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks import manuals
from benchmarks.measuring import disk_use, measure, show, versions

CHANGED_SHARE = 0.01

_WGET_SAW_A_404 = 8


def one_round(command, scratch, roots):
    """The cost of each of one Quadrank's runs, and its disk use after those that share a folder."""
    data = scratch / "data"
    figures = {"first": measure(*command, "run", *roots, "--data", data, "--json")}
    figures["disk"] = disk_use(data)
    figures["unchanged"] = measure(*command, "run", "--data", data)
    figures["disk again"] = disk_use(data)
    with manuals.edited(scratch, CHANGED_SHARE):
        figures["changed"] = measure(*command, "run", "--data", data, "--json")
    shutil.rmtree(data)
    figures["alone"] = measure(*command, "run", manuals.LARGEST, "--data", data, "--json")
    shutil.rmtree(data)
    return figures


def report(name, rounds, scrapy):
    def each(run, figure):
        return [getattr(figures[run], figure) for figures in rounds]

    first, changed, alone = (json.loads(rounds[0][n].output) for n in ("first", "changed", "alone"))
    seconds = each("first", "seconds")
    print(f"{name}: {first['pages']:,} pages and {first['links']:,} links")
    show("  crawl, rank and index", seconds, "s", [cost.seconds for cost in scrapy])
    show("    CPU of all its processes", each("first", "cpu_seconds"), "s")
    show("    memory", each("first", "memory"), "MB", [cost.memory for cost in scrapy])
    show("    disk", [figures["disk"] for figures in rounds], "MB")
    show("  again, with nothing changed", each("unchanged", "seconds"), "s", seconds)
    show("    disk", [figures["disk again"] for figures in rounds], "MB")
    show(
        f"  again, with {CHANGED_SHARE:.0%} of pages changed",
        each("changed", "seconds"),
        "s",
        seconds,
    )
    print(f"    {changed['links'] - first['links']:,} more links")
    show(f"  one site of {alone['pages']:,} pages alone", each("alone", "seconds"), "s")
    cores = [figures["alone"].cpu_seconds / figures["alone"].seconds for figures in rounds]
    show("    cores kept busy", cores)


def main(scratch, options):
    pages, mirror = scratch / "pages.jsonl", scratch / "mirror"
    rounds, scrapy, wget = defaultdict(list), [], []
    with manuals.served(scratch) as roots:
        for _ in range(options.repeats):
            for name, command in versions(options).items():
                rounds[name].append(one_round(command, scratch, roots))
            scrapy.append(
                measure(sys.executable, Path(__file__).with_name("spider.py"), pages, *roots)
            )
            if shutil.which("wget"):
                flags = ("-q", "--no-proxy", "-r", "-l5", "--follow-tags=a", "-P", mirror)
                wget.append(measure("wget", *flags, *roots, statuses=(0, _WGET_SAW_A_404)))
                shutil.rmtree(mirror)

    with pages.open() as lines:
        print(f"Scrapy: {sum(1 for _ in lines):,} pages")
    show("  crawling only", theirs := [cost.seconds for cost in scrapy], "s")
    show("    memory", [cost.memory for cost in scrapy], "MB")
    if wget:
        show("wget, crawling only", [cost.seconds for cost in wget], "s", theirs)
    for name, figures in rounds.items():
        report(name, figures, scrapy)
