"""A data folder of each released format answers as it did in its release, and can be carried on."""

import errno
import json
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.compatibility.data_folder import (
    PORTS,
    SAVED,
    change_again,
    edit,
    later_answers,
    stored_answers,
)
from tests.compatibility.sample_web import revise, sample_web
from tests.support.cli import eventually
from tests.support.webserver import Response

RELEASED_FORMATS = [1, pytest.param(2, marks=pytest.mark.slow)]

pytestmark = pytest.mark.timeout(900)
every_format = pytest.mark.parametrize("version", RELEASED_FORMATS)
format_1 = pytest.mark.parametrize("version", [1])


@pytest.fixture
def recorded(quadrank, version):
    with tarfile.open(Path(__file__).parents[1] / f"formats/{version}.tar.xz") as archive:
        archive.extractall(quadrank.folder, filter="data")
    return json.loads((quadrank.folder / "answers.json").read_text())


@pytest.fixture
def sites(version):
    """On the recorded ports, for which another run of the tests may make it wait."""

    def serve():
        try:
            return stack.enter_context(sample_web(PORTS))
        except OSError as error:
            assert error.errno == errno.EADDRINUSE

    with ExitStack() as stack:
        arts, science = eventually(serve)
        revise(arts)
        if version > 1:
            edit(arts)
        change_again(arts)
        yield arts, science


def differences(then, now, path="$"):
    """Added keys are none. Scores may differ in their last published digits."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "(gone)"), f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for n, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}[{n}]")
    elif now != (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then):
        yield f"{path} was {then!r:.200}, and is {now!r:.200}"


@every_format
def test_the_snapshots_answer_as_they_did(quadrank, recorded):
    assert list(differences(recorded["stored"], stored_answers(quadrank))) == []


@every_format
def test_the_crawls_are_ranked_resumed_and_repeated_as_they_were(
    quadrank, recorded, sites, version
):
    answers, requests = later_answers(quadrank, *sites)
    expected = set(recorded["requests"])
    if version == 1:
        # An older extractor read the stored pages, so those that earned a 304 are fetched whole.
        expected = {each.replace("304 ", "200 ") for each in expected}
        for row in recorded["later"]["done"]["urls"]:
            row["status"] = 200 if row["status"] == 304 else row["status"]
        # The release did not say what the depth left out.
        notes = recorded["later"]["saved options"]["domains"][0]["notes"]
        notes.append("the depth of 1 left out 16 URLs, and what lies behind them")
    assert list(differences(recorded["later"], answers)) == []
    assert expected <= set(requests)


@format_1
def test_the_next_crawl_fills_in_what_the_release_did_not_read(quadrank, recorded, sites):
    science = sites[1]
    headers = {"Content-Language": "cy"}  # the body, and so the ETag, is that of the stored crawl
    science.pages["/g0/p0"] = Response(science.pages["/g0/p0"], headers=headers)

    def crawl():
        science.log.clear()
        quadrank("run", *SAVED)
        return [each.status for each in science.log if each.path == "/g0/p0"]

    def in_welsh():
        with quadrank.serving(*SAVED) as server:
            return [
                each["url"] for each in server.json("/search", q="themea", lang="cy")["results"]
            ]

    assert in_welsh() == []
    assert crawl() == [200]
    assert crawl() == [304]
    assert in_welsh() == [science.url("/g0/p0")]


@pytest.mark.slow
@format_1
def test_its_pages_can_be_refreshed(quadrank, recorded, sites):
    def found(query, *options):
        answer = quadrank.json("search", query, "--limit", 100, *options)
        return {each["url"]: each["score"] for each in answer["results"]}

    science = sites[1]
    changed, gone, added = urls = [science.url(p) for p in ("/g0/p0", "/g1/p5", "/notice")]
    science.pages["/g0/p0"] += "<p>Closed for the zeppelin"
    science.pages["/g1/p5"] = None
    science.pages["/notice"] = "<title>Notice</title><p>The zeppelin has landed here"
    quadrank("rollback", "first")
    for options in ((), SAVED):
        before = found("campus", *options)
        pages = quadrank.json("refresh", *urls, *options)["pages"]
        assert [each["outcome"] for each in pages] == ["updated", "gone", "added"]
        del before[gone]
        assert found("campus", *options) == before
    assert list(found("zeppelin here")) == [added]  # that snapshot has stop words of its own
    quadrank("rank", *SAVED)
    assert set(found("zeppelin", *SAVED)) == {changed, added}
    assert gone not in {row["url"] for row in quadrank.table("nodes", *SAVED)}
