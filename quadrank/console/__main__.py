"""The console's process, which `quadrank serve --console` starts."""

import gc
import os
import socket
import sys
import threading

import msgspec
import uvloop

from quadrank.console.app import create_app
from quadrank.console.process import Launch
from quadrank.console.services import Services
from quadrank.jobs.loop import shared_loop
from searchapi.web.server import http_server
from webcore.files import allow_many_open_files
from webcore.logs import start_server_log


def main() -> None:
    """Handlers block in threads, and all their gRPC calls run in the shared loop."""
    launch = msgspec.json.decode(sys.stdin.buffer.readline(), type=Launch)
    listener = socket.socket(fileno=launch.listener)
    listener.set_inheritable(False)
    start_server_log()
    allow_many_open_files()
    with shared_loop(), Services(launch.location, launch.endpoints) as services:
        server = http_server(create_app(services))

        def stop_with_parent() -> None:
            os.read(sys.stdin.fileno(), 1)
            server.should_exit = True

        threading.Thread(target=stop_with_parent, daemon=True).start()
        gc.freeze()
        uvloop.run(server.serve([listener]))


main()
