"""What the query log costs a search, and how soon the console opens on a million queries."""

import subprocess
import time
from http.cookiejar import CookieJar
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import numpy as np

from benchmarks import generated, manuals
from benchmarks.measuring import QUADRANK, measure, running, show
from benchmarks.search import pages_in, paths_of, queries_for, serving, take_turns
from webcore.query_log import log_day

LOGGED, DAYS = 1_000_000, 30
PASSWORD = "benchmark"


def write_log(folder):
    """Zipf's law makes a few queries common, and leaves about a third distinct."""
    rng = np.random.default_rng(0)
    numbers = rng.zipf(1.1, LOGGED) % 10**9
    folder.mkdir(exist_ok=True)
    for age, day in enumerate(np.array_split(numbers, DAYS)):
        lines = []
        for place, n in enumerate(day.tolist()):
            query, results = f"{generated.word(n)} {generated.word(n % 97)}", n % 7 * 10
            lines.append(f"{query}\t{results}\t\n")
            if results and place % 3 == 0:
                lines.append(f"{query}\t\thttps://www.example.edu/{n % 5000}\n")
        (folder / f"{log_day(age)}.log").write_text("".join(lines))
    return len(np.unique(numbers))


def opening_times(data, config):
    """Seconds for each screen. Signing in waits for the console's start."""
    ports = ("--port", 0, "--console", "--console-port", 0)
    command = (*QUADRANK, "serve", *ports, "--data", data, "-c", config)
    with running(*command, ready=r"The console is at (\S+)/") as (_, found):
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))

        def timed(path, form=None):
            began = time.perf_counter()
            with browser.open(found[1] + path, form) as response:
                if "sign-in" in response.url or not response.read():
                    raise RuntimeError(f"{path} was refused")
            return time.perf_counter() - began

        timed("/sign-in", f"name=editor&password={PASSWORD}".encode())
        times = {"Searches, at once after the console's start": timed("/searches")}
        times["Overview"] = timed("/")
        with (data / "queries" / f"{log_day()}.log").open("a") as file:
            file.write("one more\t0\t\n")
        times["Searches, after a further query"] = timed("/searches")
        times["Searches, for another period the first time"] = timed("/searches?days=90")
        return times


def main(scratch, options):
    data, configs = scratch / "data", {log: scratch / f"{log}.toml" for log in ("true", "false")}
    with manuals.served(scratch) as roots:
        measure(*QUADRANK, "run", *roots, "--data", data)
    for log, path in configs.items():
        path.write_text(f"[search]\nlog = {log}\n")
    paths = paths_of("/search", queries_for(list(pages_in(data)), options.queries))
    with (
        serving(data, "-c", configs["true"]) as (_, on),
        serving(data, "-c", configs["false"]) as (_, off),
    ):
        loads = take_turns({port: (port, paths, None) for port in (off, on)}, options.repeats)
    rates = {port: [each.rate for each in loads[port]] for port in loads}
    logged = sum(len(each.read_bytes().splitlines()) for each in data.glob("queries/*"))
    show(f"With the query log, which got {logged:,} lines", rates[on], "a second")
    show("  without it", rates[off], "a second", peer=rates[on])

    print(f"{LOGGED:,} logged queries, {write_log(data / 'queries'):,} of them distinct")
    adding = (*QUADRANK, "user", "add", "editor", "--data", data)
    subprocess.run(list(map(str, adding)), input=PASSWORD.encode(), check=True, capture_output=True)
    runs = [opening_times(data, configs["true"]) for _ in range(options.repeats)]
    for screen in runs[0]:
        show(f"  {screen}", [each[screen] for each in runs], "s")
