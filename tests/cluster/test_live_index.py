"""After each change to a live index, every answer is compared with a plain scan."""

import pytest

import quadrank as api
from tests.support.live_trial import WORDS, Trial, seeds
from tests.support.webserver import Site

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def answers(data, wanted):
    with api.open(data) as index:
        nodes = {node.url: node.score for node in index.nodes()}
        found = (index.search(word, limit=100).results for word in WORDS)
        return nodes, [sorted((r.url, r.snippet) for r in f if wanted(r.url)) for f in found]


@pytest.mark.parametrize("seed", seeds())
def test_every_answer_is_that_of_a_plain_scan(quadrank, seed, tmp_path):
    with Site() as a, Site() as b:
        trial = Trial(quadrank, [a, b], seed)
        steps = trial.steps()
        trial.step_run()
        with quadrank.serving("--workers", 2) as trial.server:
            for step in steps:
                print(step)
                getattr(trial, step)()
                trial.check()
            api.remove(sorted(trial.removed), undo=True, **trial.where)
            trial.removed.clear()
            trial.refresh(sorted(trial.site_of))
            trial.step_rank()
            trial.check()
            linked = trial.crawl.versions.__contains__  # the others have no rank to compare
            ranked = answers(quadrank.data, linked)
            api.run(force=True, **trial.where)
        api.run(config=trial.where["config"], data=tmp_path / "fresh")
    scores, results = answers(tmp_path / "fresh", bool)
    fresh = pytest.approx(scores, abs=1e-8), results
    assert ranked == fresh
    assert answers(quadrank.data, bool) == fresh
