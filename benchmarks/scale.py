"""How cost grows with the number of pages, on eight generated sites."""

import json
import shutil
import statistics

from benchmarks import generated, load
from benchmarks.measuring import QUADRANK, disk_use, measure, show
from benchmarks.refresh import TIMED, times_to_search
from benchmarks.search import paths_of, serving

DOMAINS = 8


def one_run(data, roots, pages):
    cost = measure(*QUADRANK, "run", *roots, "--data", data, "--json")
    report = json.loads(cost.output)
    if report["pages"] != pages or not report["ranking"]["converged"]:
        raise RuntimeError(f"{report['pages']} of {pages} pages, {report['ranking']}")
    figures = {
        ("links", "thousands"): report["links"] / 1000,
        ("links across domains", "thousands"): report["cross_links"] / 1000,
        ("from start to searchable", "s"): cost.seconds,
        ("CPU", "s"): cost.cpu_seconds,
        ("memory", "MB"): cost.memory,
        ("the coordinator's memory", "MB"): cost.own_memory,
        ("disk", "MB"): disk_use(data),
    }
    with serving(data) as (_, port):
        for order in ("pagerank", "relevance"):
            paths = paths_of("/search", generated.queries(), order=order)
            load.apply(port, paths, 3)
            figures[f"median query, {order} order", "ms"] = load.apply(port, paths, 5, 1).median
        urls = [f"{roots[n % DOMAINS]}p/{n + 1}.html" for n in range(TIMED + 1)]
        first, *later = times_to_search(data, port, urls, generated.add_word)
        figures["from a refresh to a search, the first time", "s"] = first
        figures["  the median of the next", "s"] = statistics.median(later)
    shutil.rmtree(data)
    return figures


def main(scratch, options):
    for pages in options.pages:
        print(f"{pages:,} pages")
        with generated.served(DOMAINS, pages // DOMAINS) as roots:
            whole = pages // DOMAINS * DOMAINS
            runs = [one_run(scratch / "data", roots, whole) for _ in range(options.repeats)]
        for name, unit in runs[0]:
            show(f"  {name}", [run[name, unit] for run in runs], unit)
