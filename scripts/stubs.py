"""Generate webcore/stubs from proto/, or with --check fail if they are not current."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def generate(into):
    protos = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("proto/**/*.proto"))
    outputs = [f"--{kind}_out={into}" for kind in ("python", "grpc_python")]
    outputs += [f"--{kind}_out=quiet:{into}" for kind in ("mypy", "mypy_grpc")]
    plugins = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, *protos]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "PATH": plugins}, check=True)


def stubs_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("webcore/stubs/*_pb2*")}


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        generate(ROOT)
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        generate(scratch)
        if stubs_in(scratch) != stubs_in(ROOT):
            sys.exit("webcore/stubs is out of date; run: make stubs")
