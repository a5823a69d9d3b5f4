"""How cost grows with the number of pages, on eight generated sites."""

import json
import random
import shutil
import statistics
from collections import defaultdict

from benchmarks import generated, load
from benchmarks.measuring import QUADRANK, disk_use, measure, show, versions
from benchmarks.refresh import TIMED, times_to_search
from benchmarks.search import paths_of, serving

DOMAINS = 8
TIME = ("from start to searchable", "s")
COSTS = (TIME, ("CPU", "s"), ("memory", "MB"), ("disk", "MB"))


def one_run(command, data, roots, pages):
    cost = measure(*command, "run", *roots, "--data", data, "--json")
    report = json.loads(cost.output)
    if report["pages"] != pages or not report["ranking"]["converged"]:
        raise RuntimeError(f"{report['pages']} of {pages} pages, {report['ranking']}")
    figures = {
        ("links", "thousands"): report["links"] / 1000,
        ("links across domains", "thousands"): report["cross_links"] / 1000,
        TIME: cost.seconds,
        ("CPU", "s"): cost.cpu_seconds,
        ("memory", "MB"): cost.memory,
        ("the coordinator's memory", "MB"): cost.own_memory,
        ("disk", "MB"): disk_use(data),
    }
    with serving(data, quadrank=command) as (_, port):
        for order in ("pagerank", "relevance"):
            paths = paths_of("/search", generated.queries(), order=order)
            # One at a time: a server that is still reading its index would shed eight at once.
            figures[f"the first query, {order} order", "ms"] = load.apply(port, paths, 0.01, 1).p99
            load.apply(port, paths, 3, 1)
            figures[f"median query, {order} order", "ms"] = load.apply(port, paths, 5, 1).median
        if command == QUADRANK:  # the refresh is a call into this checkout
            figures |= refresh_times(data, port, roots, pages)
    shutil.rmtree(data)
    return figures


def refresh_times(data, port, roots, pages):
    """A page is indexed with the text of the links to it, so the best-linked take longest."""

    def times(numbers):
        urls = [f"{roots[n % DOMAINS]}p/{number}.html" for n, number in enumerate(numbers)]
        return times_to_search(data, port, urls, generated.add_word)

    first, *later = times(random.Random(0).sample(range(1, pages // DOMAINS), TIMED + 1))
    return {
        ("from a refresh to a search, the first time", "s"): first,
        ("  the median of the next", "s"): statistics.median(later),
        ("  the slowest of the best-linked pages", "s"): max(times(range(1, TIMED + 1))),
    }


def runs_of(commands, data, pages, repeats):
    """For each version, each figure's values. The versions take turns."""
    found = {version: defaultdict(list) for version in commands}
    with generated.served(DOMAINS, pages // DOMAINS) as roots:
        for _ in range(repeats):
            for version, command in commands.items():
                figures = one_run(command, data, roots, pages)
                print(f"({version}: {pages:,} pages in {figures[TIME]:,.0f} s)", flush=True)
                for figure, value in figures.items():
                    found[version][figure].append(value)
    return found


def main(scratch, options):
    commands, results = versions(options), []
    for size in (options.pages // 10, options.pages):
        pages = max(size // DOMAINS, TIMED + 2) * DOMAINS
        results.append(
            (pages, found := runs_of(commands, scratch / "data", pages, options.repeats))
        )
        *others, ours = found.values()
        for version, figures in found.items():
            print(f"{version}: {pages:,} pages")
            for (name, unit), values in figures.items():
                show(f"  {name}", values, unit)
        for version, theirs in zip(found, others, strict=False):
            show_ratios(f"{version}, as a multiple of Quadrank", theirs, ours)
    (few, small), (many, large) = results
    for version in commands:
        show_ratios(f"{version}: {many / few:.3g} times the pages", large[version], small[version])


def show_ratios(heading, figures, base):
    print(heading)
    for figure in COSTS:
        ratio = statistics.median(figures[figure]) / statistics.median(base[figure])
        show(f"  {figure[0]}", [ratio], "times")
