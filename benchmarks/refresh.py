"""The time from a refresh until an HTTP search shows it, and search with refreshes pending."""

import itertools
import random
import shutil
import time

import quadrank
from benchmarks import generated, manuals
from benchmarks.measuring import QUADRANK, measure, show
from benchmarks.search import ask, pages_in, paths_of, queries_for, serving, take_turns

TIMED, PENDING = 20, 1000
_numbers = itertools.count(10**9)  # of words that no page has


def times_to_search(data, port, urls, edit):
    """Seconds for each URL in turn. `edit(url, word)` adds a word to its page."""
    refresh, times = quadrank.refresh, []  # its imports are the command's start
    for url in urls:
        edit(url, word := generated.word(next(_numbers)))
        began = time.perf_counter()
        [page] = refresh([url], data=data).pages
        shown = [each["url"] for each in ask(port, word)["results"]]
        times.append(time.perf_counter() - began)
        if (page.outcome, shown) != ("updated", [url]) and "noindex" not in page.reason:
            raise RuntimeError(f"{page}; a search shows {shown}")
    return times


def main(scratch, options):
    data, unchanged = scratch / "data", scratch / "unchanged"

    def edit(url, word):
        manuals.append_to(scratch, url, f"<p>Notice: {word}")

    with manuals.served(scratch) as roots:
        measure(*QUADRANK, "run", *roots, "--data", data)
        shutil.copytree(data, unchanged)
        pages = list(pages_in(data))
        files = [page["url"] for page in pages if page["url"].endswith(".html")]
        urls = random.Random(0).sample(files, PENDING)
        with serving(data) as (_, port):
            times = times_to_search(data, port, urls, edit)
    show("From the call to a search, the first time", times[:1], "s")
    show(f"  the next {TIMED}", times[1 : TIMED + 1], "s")
    show(f"  the last {TIMED} of {PENDING:,}", times[-TIMED:], "s")

    queries = queries_for(pages, options.queries)
    with serving(unchanged) as (_, none), serving(data) as (_, pending):
        for order in ("pagerank", "relevance"):
            paths = paths_of("/search", queries, order=order)
            trials = {port: (port, paths, None) for port in (none, pending)}
            loads = take_turns(trials, options.repeats)
            rates = {port: [each.rate for each in loads[port]] for port in trials}
            show(f"{order} order, {PENDING:,} refreshes pending", rates[pending], "a second")
            show("  none pending", rates[none], "a second", peer=rates[pending])
