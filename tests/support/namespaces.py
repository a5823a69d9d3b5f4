"""Network namespaces on one bridge, whose cables can be pulled."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

# From the range for tests of networks (RFC 2544); each process has its own part.
NET = f"198.{18 + os.getpid() % 2}.{os.getpid() // 2 % 256}"
HOST = f"{NET}.1"  # this machine
_BRIDGE = f"qr{os.getpid()}"


def _ip(command, check=True):
    return subprocess.run(["ip", *command.split()], check=check, capture_output=True).returncode


class Namespaces:
    def __init__(self, count):
        self.names = [f"{_BRIDGE}-{n}" for n in range(count)]
        self.addresses = [f"{NET}.{n + 2}:7070" for n in range(count)]  # for a worker in each
        self.prefixes = [["ip", "netns", "exec", name] for name in self.names]

    def cut(self, n):
        """The cut is inside the namespace, so packets vanish and nobody is told."""
        _ip(f"-n {self.names[n]} rule add blackhole priority 1")

    def heal(self, n):
        _ip(f"-n {self.names[n]} rule del priority 1")


@contextmanager
def namespaces(count):
    spaces = Namespaces(count)
    if not shutil.which("ip") or _ip(f"link add {_BRIDGE} up type bridge", check=False):
        pytest.skip("network namespaces need root on Linux, and iproute2")
    try:
        _ip(f"addr add {HOST}/24 dev {_BRIDGE}")
        for n, name in enumerate(spaces.names):
            _ip(f"netns add {name}")
            _ip(f"link add {name} up master {_BRIDGE} type veth peer name eth0 netns {name}")
            _ip(f"-n {name} addr add {NET}.{n + 2}/24 dev eth0")
            _ip(f"-n {name} link set eth0 up")
            _ip(f"-n {name} link set lo up")
        yield spaces
    finally:
        for name in spaces.names:
            _ip(f"link del {name}", check=False)
            _ip(f"netns del {name}", check=False)
        _ip(f"link del {_BRIDGE}", check=False)
