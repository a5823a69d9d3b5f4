"""Which machine a process runs on, and so whose cores it shares."""

import hashlib
import socket
from contextlib import suppress
from pathlib import Path


def machine_id() -> str:
    """Containers have host names of their own, but share their kernel's boot id."""
    name = socket.gethostname()
    with suppress(OSError):
        name = Path("/proc/sys/kernel/random/boot_id").read_text()
    return hashlib.sha256(name.encode()).hexdigest()[:16]
