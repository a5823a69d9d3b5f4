"""Secrets, TLS, protocol versions, leases and changes of membership, on workers started by hand."""

import json

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Site, silence
from tests.support.workers import running_workers
from webcore.stubs import custody_pb2, custody_pb2_grpc

NO_PROXY = [("grpc.enable_http_proxy", 0)]


def test_a_worker_demands_its_secret_and_its_protocol(quadrank):
    for name in ("secret", "other"):
        quadrank("secret", name)
    secret = (quadrank.folder / "secret").read_text().strip()
    with running_workers(quadrank, 1, ["--secret-file", "secret"]) as workers, Site() as site:
        site.pages["/"] = "hello"
        for line, said in (("", "no secret"), ('secret_file = "other"', "a different secret")):
            quadrank.configure(workers.config([site.url()], line))
            assert said in quadrank("run", status=1).stderr
        quadrank.configure(workers.config([site.url()], 'secret_file = "secret"'))
        assert quadrank.json("run")["pages"] == 1

        with grpc.insecure_channel(workers.addresses[0], NO_PROXY) as channel:
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            newer = (("authorization", f"Bearer {secret}"), ("quadrank-protocol", "99"))
            describe = custody_pb2_grpc.CustodyStub(channel).Describe
            with pytest.raises(grpc.RpcError, match="protocol 2, and this command protocol 99"):
                describe(custody_pb2.DescribeRequest(), metadata=newer)
            describe(custody_pb2.DescribeRequest(), metadata=(newer[0], ("quadrank-protocol", "1")))
        assert health.status == health.SERVING

        worker = workers.processes[0]
        worker.terminate()
        assert worker.wait() == 0 and secret not in worker.output
        assert [json.loads(line) for line in worker.output.splitlines()][-1]["message"] == (
            "worker stopped"
        )


def test_tls_needs_a_client_certificate_from_the_same_authority(quadrank):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(quadrank.folder / "ca")
    for name, issuer in (("own", authority), ("stranger", trustme.CA())):
        issued = issuer.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(quadrank.folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(quadrank.folder / f"{name}.key")
    options = ("--tls-ca", "ca", "--tls-cert", "own.pem", "--tls-key", "own.key")
    with running_workers(quadrank, 1, options) as workers, Site({"/": "hello"}) as site:
        files = 'patience = 0\ntls_ca = "ca"\ntls_cert = "{0}.pem"\ntls_key = "{0}.key"'
        for refused in ("patience = 0", files.format("stranger")):
            quadrank.configure(workers.config([site.url()], refused))
            assert workers.addresses[0] in quadrank("run", status=1).stderr
        quadrank.configure(workers.config([site.url()], files.format("own")))
        assert quadrank.json("run")["pages"] == 1


def test_a_second_coordinator_is_told_who_holds_the_cluster(quadrank, tmp_path):
    rival = Quadrank(tmp_path / "rival")
    with running_workers(quadrank, 1) as workers, Site({"/": silence()}) as site:
        quadrank.configure(workers.config([site.url()]))
        rival.configure(workers.config([]))
        with quadrank.start("run") as first:
            eventually(lambda: "/" in site.paths)
            assert f"held by `quadrank run` (process {first.pid} " in rival("run", status=1).stderr
            assert str(first.pid) in rival.json("status")["holder"]
            first.kill()
        site.pages["/"] = "hello"
        eventually(lambda: not rival.json("status")["holder"])
        assert rival.json("run")["pages"] == 1  # the workers remember the sites


def test_workers_come_and_go(quadrank):
    with running_workers(quadrank, 3) as workers, Site({"/": "a"}) as a, Site({"/": "b"}) as b:
        roots = [a.url(), b.url()]
        for using in ([0, 1], [2, 1, 0]):
            quadrank.configure(workers.config(roots, using=using))
            assert "fetched again" not in quadrank("run").stderr
        assert [request.status for request in a.log + b.log if request.path == "/"] == [
            200,
            304,
        ] * 2

        workers.kill(1)
        status = quadrank.json("status", status=3)
        assert [worker["up"] for worker in status["workers"]] == [True, False, True]
        assert status["missing"] == [f"127.0.0.1:{b.port}"]
        quadrank.configure(workers.config(roots, using=[0, 2]))
        done = quadrank("run", "--json")
        assert f"{b.port}/ (its workers changed, so every page is fetched again)" in done.stderr
        assert json.loads(done.stdout)["pages"] == 2
