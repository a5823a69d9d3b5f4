"""The order of writes, full disks, damaged files, and a data folder of a later format."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import eventually
from tests.support.random_web import random_web
from tests.support.webserver import Site
from tests.support.workers import running_workers

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]


def test_everything_is_synced_before_the_catalog_names_it(quadrank, tmp_path):
    log = tmp_path / "events"
    quadrank.environment |= {"PYTHONPATH": str(TESTS / "support/spy"), "SPY_LOG": str(log)}
    with random_web(3, size=30) as web:
        quadrank("run", *web.roots)
    synced, unsynced_folders, named = set(), set(), []
    for kind, file, *rest in map(json.loads, log.read_text().splitlines()):
        if kind == "sync":
            synced.add(file)
            unsynced_folders.discard(file)
            continue
        folder, path = rest[0], Path(rest[1])
        if path.parent.name == "runs":  # a run's progress is not worth a sync
            continue
        assert file in synced, f"{path} got its name before it was synced"
        synced.discard(file if path.name != "urls" else None)  # which gets a second name
        if path.name == "urls" and path.parts[-3] == "crawls":
            assert path.with_name("journal.1").stat().st_ino in synced
        if path.name == "catalog":
            assert not unsynced_folders
        unsynced_folders.add(folder)
        named.append(path)
    assert [path.name for path in named[-2:]] == ["catalog", "catalog-copy"]
    assert {path for path in quadrank.data.glob("shards/**/*") if path.is_file()} <= set(named)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_named_and_the_last_snapshot_keeps_serving(quadrank, small_disk):
    quadrank.environment["QUADRANK_DATA"] = str(small_disk)
    with random_web(4, sites=1) as web:
        quadrank("run", *web.roots)
        filler = small_disk / "filler"
        for command, pages_left in (("run", 0), ("run", 5), ("rank", 3)):
            filler.unlink(missing_ok=True)
            filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - 4096 * pages_left))
            last_line = quadrank(command, status=1).stderr.splitlines()[-1]
            assert f"{small_disk}/" in last_line and "No space left" in last_line
            answer = quadrank.json("search", "amber")
            assert (answer["snapshot"], answer["total"]) == (
                1,
                len(web.expected().matches("amber")),
            )
        filler.unlink()
        quadrank("run")
    web.expected().check(quadrank)


@pytest.mark.slow
def test_a_snapshot_can_be_deleted_where_a_replica_has_a_full_disk(quadrank, small_disk):
    (quadrank.folder / "worker-0").symlink_to(small_disk)
    with Site({"/": "amber"}) as site, running_workers(quadrank, 2) as workers:
        quadrank.configure(workers.config([site.url()], "replicas = 2"))
        quadrank("run")
        quadrank("rank")
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        quadrank("snapshots", "--delete", 1)
        assert [each.name for each in small_disk.glob("shards/*/snapshots/*")] == ["2"]


def test_a_snapshot_can_be_deleted_on_a_full_disk(quadrank, small_disk):
    quadrank.environment["QUADRANK_DATA"] = str(small_disk)
    with Site({"/": "amber"}) as site:
        quadrank("run", site.url())
    quadrank("rank")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(2**22))
    assert [s["snapshot"] for s in quadrank.json("snapshots", "--delete", 1)["snapshots"]] == [2]
    assert shutil.disk_usage(small_disk).free
    assert (small_disk / "catalog").read_bytes() == (small_disk / "catalog-copy").read_bytes()
    assert quadrank.json("search", "amber")["total"] == 1


def spoil(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.unlink()  # a snapshot may share the file
    path.write_bytes(content)
    return str(path)


def test_a_damaged_file_is_named_and_a_run_mends_it(quadrank):
    with Site({"/": "amber <a href=/a>a</a>", "/a": "amber"}) as site:
        quadrank("run", site.url())
        for crawl, name in enumerate(("journal.1", "urls"), 1):
            damaged = spoil(*quadrank.data.glob(f"shards/*/crawls/{crawl}/{name}"))
            assert f"{damaged} is damaged" in quadrank("rank", status=1).stderr
            assert quadrank.json("search", "amber")["total"] == 2
            assert quadrank.json("run")["pages"] == 2
        damaged = spoil(quadrank.data / "catalog")
        assert damaged in quadrank("status").stdout
        assert quadrank.json("search", "amber")["total"] == 2
        spoil(quadrank.data / "recipe")
        assert quadrank.json("run")["pages"] == 2
    assert "damaged" not in quadrank("status").stdout


def test_a_later_format_is_refused_by_name(quadrank):
    quadrank.data.mkdir()
    (quadrank.data / "catalog").write_text('{"format": 99, "checksum": 0, "value": {}}')
    assert "format 99" in quadrank("report", status=1).stderr


def test_a_removal_on_a_full_disk_fails_and_is_stored_once_there_is_room(quadrank, small_disk):
    quadrank.environment["QUADRANK_DATA"] = str(small_disk)
    with Site({"/": "amber"}) as site:
        quadrank("run", site.url())
    with quadrank.serving() as server:
        (filler := small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        assert "No space left" in quadrank("remove", site.url(), status=1).stderr
        assert server.json("/search", q="amber")["total"] == 0
        filler.unlink()
        eventually(lambda: len(list(small_disk.glob("changes/2*"))) == 2)
    assert quadrank.json("search", "amber")["total"] == 0
