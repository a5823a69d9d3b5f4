"""Many small domains on one machine."""

import json
import shutil

from benchmarks import generated
from benchmarks.measuring import QUADRANK, measure, show

DOMAINS, PAGES_EACH = 200, 50


def main(scratch, options):
    costs = []
    with generated.served(DOMAINS, PAGES_EACH) as roots:
        for _ in range(options.repeats):
            costs.append(measure(*QUADRANK, "run", *roots, "--data", scratch / "data", "--json"))
            shutil.rmtree(scratch / "data")
    print(f"{DOMAINS} domains, {json.loads(costs[0].output)['pages']:,} pages")
    show("From start to searchable", [cost.seconds for cost in costs], "s")
    show("Memory", [cost.memory for cost in costs], "MB")
