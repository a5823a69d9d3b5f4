"""Public graphs with known answers, from `import` to `analyze`."""

from collections import Counter

import pytest

from tests.support.graphs import reference_pairs
from tests.support.reference_data import reference_data


def test_hollins(quadrank):
    report = quadrank.json("import", reference_data("graphs/hollins.tsv"))
    assert [round(row["score"], 9) for row in report["top"][:3]] == [
        0.019879409,
        0.009287928,
        0.008610678,
    ]
    found = quadrank.json("analyze", "degrees")
    assert (found["nodes"], found["links"], found["out"]["whole"]["n"]) == (
        6012,
        23875,
        6012 - 3189,
    )
    whole = found["in"]["whole"]
    assert (round(whole["alpha"], 5), round(whole["sigma"], 5)) == (2.94646, 0.02511)
    levels = quadrank.json("analyze", "levels")
    assert {row["level"]: row["pages"] for row in levels["levels"]} == dict(
        enumerate([1, 15, 193, 507, 1258, 2306, 1162, 199, 124, 247], 1)
    )
    assert "fits badly" in levels["poisson"]["summary"]


def curvature_of(quadrank, name):
    quadrank("import", reference_data(f"graphs/{name}"))
    found = quadrank.json("analyze", "curvature")
    return found, (found["nodes"], found["links"], found["co_links"]), list(found["mean"].values())


def test_the_brain_of_a_worm(quadrank):
    _, sizes, means = curvature_of(quadrank, "celegansneural.gml")
    assert sizes == (297, 2345, 197)
    assert means == pytest.approx([0.292363, 0.047346, 0.230770], abs=5e-7)


def test_groups_of_political_blogs_follow_their_leaning(quadrank):
    found, sizes, means = curvature_of(quadrank, "polblogs.tsv")
    assert sizes == (1224, 19022, 2307)
    assert means == pytest.approx([0.319731, 0.125345, 0.208700], abs=5e-7)
    assert "matter less here" in found["summary"]
    leaning = dict(reference_pairs("polblogs-leaning.tsv"))
    camps = [Counter(map(leaning.get, group["members"])) for group in found["groups"]]
    agreeing, grouped = sum(max(c.values()) for c in camps), sum(c.total() for c in camps)
    assert (len(camps), agreeing, grouped) == (8, 170, 173)
