"""The manuals, from start to searchable, beside peers that only crawl."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks import manuals
from benchmarks.measuring import QUADRANK, disk_use, measure, show

_WGET_SAW_A_404 = 8


def main(scratch, options):
    data, pages, mirror = scratch / "data", scratch / "pages.jsonl", scratch / "mirror"
    first, again, scrapy, wget, disk, disk_again = [], [], [], [], [], []
    with manuals.served(scratch) as roots:
        for _ in range(options.repeats):
            first.append(measure(*QUADRANK, "run", *roots, "--data", data, "--json"))
            disk.append(disk_use(data))
            again.append(measure(*QUADRANK, "run", "--data", data))
            disk_again.append(disk_use(data))
            scrapy.append(
                measure(sys.executable, Path(__file__).with_name("spider.py"), pages, *roots)
            )
            if shutil.which("wget"):
                flags = ("-q", "--no-proxy", "-r", "-l5", "--follow-tags=a", "-P", mirror)
                wget.append(measure("wget", *flags, *roots, statuses=(0, _WGET_SAW_A_404)))
            for folder in (data, mirror):
                shutil.rmtree(folder, ignore_errors=True)

    report = json.loads(first[0].output)
    with pages.open() as lines:
        scraped = sum(1 for _ in lines)
    print(f"{report['pages']:,} pages and {report['links']:,} links; Scrapy: {scraped:,} pages")
    seconds = [cost.seconds for cost in first]
    show("Scrapy, crawling only", theirs := [cost.seconds for cost in scrapy], "s")
    if wget:
        show("wget, crawling only", [cost.seconds for cost in wget], "s", theirs)
    show("Quadrank: crawl, rank and index", seconds, "s", theirs)
    show("  CPU of all its processes", [cost.cpu_seconds for cost in first], "s")
    show("  again, with nothing changed", [cost.seconds for cost in again], "s", seconds)
    show("Scrapy's memory", theirs := [cost.memory for cost in scrapy], "MB")
    show("Quadrank's memory", [cost.memory for cost in first], "MB", theirs)
    show("Quadrank's disk", disk, "MB")
    show("  after the second run", disk_again, "MB")
