"""quadrank-health against real servers."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_health.v1.health import HealthServicer

from quadrank.deploy import health
from tests.support.webserver import Site, closed_port
from tests.support.workers import running_workers
from webcore.stubs.custody_pb2 import DescribeRequest
from webcore.stubs.custody_pb2_grpc import CustodyStub
from webcore.wire.local_health import find_socket


@pytest.fixture
def check(monkeypatch):
    """What it exits with: None for healthy."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["quadrank-health", *arguments])
        try:
            return health.main()
        except SystemExit as leaving:
            return leaving.code

    return run


def test_a_worker_is_healthy_until_it_freezes(quadrank, check, monkeypatch):
    quadrank("secret", "secret")
    with running_workers(quadrank, 1, ("--secret-file", "secret")) as workers:
        assert check(workers.addresses[0]) is None
        workers.processes[0].send_signal(signal.SIGSTOP)
        monkeypatch.setattr(health, "TIMEOUT", 0.2)
        assert "does not answer" in check(workers.addresses[0])


@pytest.mark.parametrize("state", ["SERVING", "NOT_SERVING", "UNKNOWN", None])
def test_it_reads_the_standard_health_service(check, state):
    server = grpc.server(ThreadPoolExecutor(1))
    if state:
        servicer = HealthServicer()
        servicer.set("", health_pb2.HealthCheckResponse.ServingStatus.Value(state))
        health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        verdict = check(address)
    finally:
        server.stop(None).wait()
    assert verdict is None if state == "SERVING" else "is not healthy" in verdict


@pytest.mark.parametrize("name", ["worker-1", "*.workers.test", "10.1.2.3", "fd00::1"])
def test_tls_checks_the_authority_and_not_the_address(check, monkeypatch, tmp_path, name):
    authority = trustme.CA()
    own = authority.issue_cert(name).private_key_and_cert_chain_pem
    own.write_to_path(tmp_path / "own.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for variable, file in (("CA", "ca.pem"), ("CERT", "own.pem"), ("KEY", "own.pem")):
        monkeypatch.setenv(f"QUADRANK_TLS_{variable}", str(tmp_path / file))
    server = grpc.server(ThreadPoolExecutor(1))
    health_pb2_grpc.add_HealthServicer_to_server(HealthServicer(), server)
    tls = grpc.ssl_server_credentials([(own.bytes(),) * 2], authority.cert_pem.bytes(), True)
    address = f"127.0.0.1:{server.add_secure_port('127.0.0.1:0', tls)}"
    server.start()
    try:
        assert check(address) is None
        trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
        assert "certificate verify failed" in check(address)
    finally:
        server.stop(None).wait()


@pytest.mark.skipif(sys.platform != "linux", reason="needs abstract Unix sockets")
def test_a_worker_whose_certificate_is_for_servers_only(quadrank, check, monkeypatch, tmp_path):
    for name in ("ca", "own"):
        signed = "-CA ca.pem -CAkey ca.key -addext extendedKeyUsage=serverAuth" * (name == "own")
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} {signed}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    for variable, file in (("CA", "ca.pem"), ("CERT", "own.pem"), ("KEY", "own.key")):
        quadrank.environment[f"QUADRANK_TLS_{variable}"] = str(tmp_path / file)
        monkeypatch.setenv(f"QUADRANK_TLS_{variable}", str(tmp_path / file))
    with running_workers(quadrank, 1) as workers:
        (address,) = workers.addresses
        assert check(address) is None
        assert check(address.replace("127.0.0.1", "localhost")) is None
        with grpc.insecure_channel(find_socket("127.0.0.1", int(address.split(":")[1]))) as channel:
            with pytest.raises(grpc.RpcError) as refusal:
                CustodyStub(channel).Describe(DescribeRequest(), timeout=30)
            assert refusal.value.code() is grpc.StatusCode.UNIMPLEMENTED
        workers.processes[0].send_signal(signal.SIGSTOP)
        monkeypatch.setattr(health, "TIMEOUT", 0.2)
        assert "does not answer" in check(address)


def test_a_page_must_be_200(check):
    with Site({"/healthz": "ok"}) as site:
        assert check(site.url("/healthz")) is None
        assert "is not healthy" in check(site.url("/other"))


def test_silence_is_not_health(check, monkeypatch):
    monkeypatch.setattr(health, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for port in (closed_port(), mute.getsockname()[1]):
            for target in (f"127.0.0.1:{port}", f"http://127.0.0.1:{port}/"):
                assert "does not answer" in check(target)


@pytest.mark.parametrize("arguments", [(), ("--help",), ("127.0.0.1",), ("127.0.0.1:99999",)])
def test_a_wrong_call_exits_2(check, arguments):
    assert check(*arguments) == 2
