"""Many small domains on one machine."""

import json
import shutil

from benchmarks import generated
from benchmarks.measuring import measure, show, versions

DOMAINS, PAGES_EACH = 200, 50


def main(scratch, options):
    commands, data = versions(options), scratch / "data"
    costs = {name: [] for name in commands}
    with generated.served(DOMAINS, PAGES_EACH) as roots:
        for _ in range(options.repeats):
            for name, command in commands.items():
                costs[name].append(measure(*command, "run", *roots, "--data", data, "--json"))
                shutil.rmtree(data)
    for name, runs in costs.items():
        print(f"{name}: {DOMAINS} domains, {json.loads(runs[0].output)['pages']:,} pages")
        show("  from start to searchable", [cost.seconds for cost in runs], "s")
        show("  memory", [cost.memory for cost in runs], "MB")
