"""Whatever a release offered is still offered. Additions are free."""

import json
import sys
from pathlib import Path

import pytest

from tests.compatibility.surface import observe
from tests.support.cli import Quadrank

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.json"))
KINDS = ("commands", "config", "routes", "json", "exports", "metrics", "grpc")
# Wrong results on the sample, which are null now. That `mu` was the optimiser's bound, -1000.
CORRECTED = {
    f"analyze degrees $.{side}.power_law.lognormal.{key}: number"
    for side in ("in", "out")
    for key in ("mu", "sigma")
}


@pytest.mark.timeout(900)
def test_nothing_that_was_released_is_gone(tmp_path):
    """One test, so that parallel runs too crawl only once."""
    today = observe(Quadrank(tmp_path), sys.executable)
    assert RELEASES
    gone = []
    for release in RELEASES:
        recorded = json.loads(release.read_text())
        for kind in KINDS:
            assert recorded[kind]
            missing = sorted(set(recorded[kind]) - set(today[kind]) - CORRECTED)
            gone += [f"{release.stem}, {kind}: {line}" for line in missing]
    assert not gone, "\n".join(["released, and now gone:", *gone])
