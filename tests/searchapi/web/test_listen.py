import socket
import subprocess
import sys

import pytest

from searchapi.web.listener import listen
from webcore.errors import QuadrankError, UsageError


def test_the_port_takes_connections_at_once_and_is_refused_to_a_second_server():
    with listen("localhost", 0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        socket.create_connection((host, port)).close()
        with pytest.raises(QuadrankError, match=f"port {port} .* in use; .*--port"):
            listen(host, port)


@pytest.mark.parametrize(
    ("host", "port", "option"),
    [("a..test", 0, "--host"), ("192.0.2.1", 0, "--host"), ("127.0.0.1", 70000, "--port")],
)
def test_a_bad_address_names_the_option(host, port, option):
    with pytest.raises(UsageError, match=option):
        listen(host, port)


def test_opening_the_port_loads_no_framework():
    code = "import sys, searchapi.web.listener; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"fastapi", "grpc", "numpy", "uvicorn"}.intersection(loaded)
