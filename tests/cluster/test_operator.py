"""What the operator is told is true: of dropped sites, readiness, backups and damaged files."""

import json
import shutil
import subprocess

import pytest

from tests.support.cli import COMMAND, Server, eventually
from tests.support.webserver import Site, closed_port
from tests.support.workers import running_workers

pytestmark = pytest.mark.slow


def found(server, word):
    """The snapshot and the total, or None unless the answer is a whole one."""
    answer = json.loads(server.get("/search", q=word).text)
    return None if answer.get("partial", True) else (answer["snapshot"], answer["total"])


def test_a_run_of_other_sites_says_what_leaves_the_index_and_how_to_undo_it(quadrank):
    with Site({"/": "amber <a href=/x/a>a</a>", "/x/a": "amber"}) as a, Site({"/": "amber"}) as b:
        quadrank.configure(f"sites = {json.dumps([a.url(), b.url()])}")
        quadrank("run")
        assert "WARNING" not in quadrank("run", "--only", b.url()).stderr
        with quadrank.start("run", a.url("/x/a")) as run:
            assert run.wait() == 0
        first, *_, last = run.output.splitlines()
        for line in (first, last):
            assert f"{a.url()} (2 pages), {b.url()} (1 page)" in line and "--only" in line
        assert "will LEAVE" in first and "quadrank rollback 2" in last
        quadrank("rollback", 2)
        assert quadrank.json("search", "amber")["total"] == 3


@pytest.mark.parametrize("own_workers", [False, True])
def test_a_search_just_after_a_command_returns_sees_its_snapshot(quadrank, own_workers):
    with Site({"/": "amber"}) as site, running_workers(quadrank, int(own_workers)) as workers:
        quadrank.configure(workers.config([site.url()]))
        with quadrank.serving() as server:
            for command, snapshot in (("run", 1), ("rank", 2), ("rollback", 1), ("run", 3)):
                with quadrank.start(command) as process:
                    assert process.wait() == 0
                    assert found(server, "amber") == (snapshot, 1)


def test_repeated_runs_outlast_a_closed_output_and_a_crash(quadrank):
    port = closed_port()
    with Site({"/": "amber"}) as site, quadrank.with_fault("crashing_runs") as crashing:
        arguments = ["run", site.url(), "--serve", "--every", "1s", "--port", str(port)]
        options = {"cwd": quadrank.folder, "env": quadrank.environment, "stderr": subprocess.STDOUT}
        with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, **options) as run:
            try:
                assert any(b"Snapshot 1" in line for line in run.stdout)
                crashing.touch()
                assert any(b"failed unexpectedly: ZeroDivision" in line for line in run.stdout)
                crashing.unlink()
                run.stdout.close()
                server = Server(f"http://127.0.0.1:{port}", run)
                for word in ("basalt", "cobalt"):
                    site.pages["/"] = word
                    eventually(lambda word=word: (found(server, word) or (0, 0))[1])
            finally:
                run.terminate()


@pytest.mark.parametrize("restart", [False, True])
def test_a_deleted_index_shows_in_readiness_metrics_and_status(quadrank, restart):
    with Site({"/": "amber"}) as a, Site({"/": "amber"}) as b, running_workers(quadrank, 1) as ws:
        quadrank.configure(ws.config([a.url(), b.url()]))
        quadrank("run")
        name = f"127.0.0.1:{a.port}"
        first, second = (next(ws.folders[0].glob(f"shards/*{s.port}*/*/1/index")) for s in (a, b))
        with quadrank.serving() as server:
            assert found(server, "amber") == (1, 2)
            sound = first.read_bytes()
            ws.kill(*[0] * restart)
            first.unlink()
            ws.start(*[0] * restart)
            eventually(lambda: json.loads(server.get("/readyz").text).get("missing") == [name])
            assert f'domain_up{{domain="{name}"}} 0.0' in server.get("/metrics").text
            status = quadrank.json("status", status=3)
            assert status["missing"] == [name] and str(first) in status["damaged"][0]
            second.unlink()
            eventually(lambda: server.get("/readyz").status == 503)
            first.write_bytes(sound)
            eventually(lambda: server.json("/search", q="amber")["total"] == 1)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_backup_that_is_restored_under_a_running_server_is_served(quadrank, tmp_path, in_place):
    with Site({"/": "amber"}) as site:
        quadrank("run", site.url())
        shutil.copytree(quadrank.data, backup := tmp_path / "backup")
        site.pages["/"] = "basalt"
        quadrank("run")
        with quadrank.serving() as server:
            assert found(server, "basalt") == (2, 1)
            if not in_place:
                shutil.rmtree(quadrank.data)
            shutil.copytree(backup, quadrank.data, dirs_exist_ok=True)
            eventually(lambda: found(server, "amber") == (1, 1))
            site.pages["/"] = "cobalt"
            quadrank("run")  # which uses the number 2 again
            eventually(lambda: found(server, "cobalt") == (2, 1))
            assert found(server, "basalt") == (2, 0)


def test_without_its_catalogs_a_data_folder_is_left_alone(quadrank):
    with Site({"/": "amber"}) as site:
        quadrank("run", site.url(), "--label", "kept")
        catalog = (quadrank.data / "catalog").read_bytes()
        for path in quadrank.data.glob("catalog*"):
            path.unlink()
        for command in (["run"], ["rank"], ["search", "amber"], ["snapshots"], ["status"]):
            done = quadrank(*command, status=1)
            assert "catalog and its copy are missing" in done.stderr + done.stdout
    (quadrank.data / "catalog").write_bytes(catalog)
    assert quadrank.json("search", "amber", "--snapshot", "kept")["total"] == 1


def test_a_rollback_to_a_damaged_snapshot_is_refused(quadrank):
    with Site({"/": "amber"}) as site:
        quadrank("run", site.url())
    quadrank("rank")
    first, second = sorted(quadrank.data.glob("shards/*/snapshots/*/index"))
    assert first.samefile(second)
    second.write_bytes(b"\xff" * 16 + second.read_bytes()[16:])
    assert f"{first} is damaged" in quadrank("rollback", status=1).stderr
    assert quadrank.json("status", status=3)["snapshot"] == 2
    quadrank("rank")
    assert quadrank.json("search", "amber")["total"] == 1
