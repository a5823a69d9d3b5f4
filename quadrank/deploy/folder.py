"""The folder that holds a deployment's files."""

import secrets
from pathlib import Path

import msgspec

from quadrank.deploy.deployment import Deployment, Target
from quadrank.deploy.portable import Files
from quadrank.deploy.rendering import MAIN_FILES, PRIVATE, SECRET
from webcore.errors import UsageError
from webcore.files import make_folder, naming_failures, replacing
from webcore.textfiles import read_text
from webcore.wire.protocol import read_secret

RECORD = "deployment.json"


def recall(folder: Path, target: Target) -> Deployment:
    """What was last written to `folder`. Refuses one in which a stranger's file would be lost."""
    record, advice = folder / RECORD, "give --output another folder"
    if folder.is_file():
        raise UsageError(f"{folder} is a file; {advice}")
    if not record.exists():
        for path in (folder / MAIN_FILES[target], folder / PRIVATE):
            if path.exists():
                raise UsageError(f"{path} exists, and has no {RECORD} beside it; {advice}")
        return Deployment(target)
    try:
        deployment = msgspec.json.decode(read_text(record), type=Deployment)
    except msgspec.DecodeError as error:
        raise UsageError(f"{record} is damaged ({error}); restore it, or {advice}") from None
    if deployment.target != target:
        raise UsageError(f"{folder} holds the files for {deployment.target}; {advice}")
    return deployment


def secret_of(folder: Path) -> str:
    """The one written earlier, or a new one."""
    path = folder / SECRET
    return read_secret(str(path)) if path.exists() else secrets.token_hex(32)


def write(folder: Path, deployment: Deployment, files: Files) -> None:
    """Folders stay in place, since running containers have mounted them.

    Only its owner can enter the private folder. What is mounted from within it is open to all,
    because a container reads it as another user.
    """
    private = folder / PRIVATE
    _write(folder / RECORD, msgspec.json.format(msgspec.json.encode(deployment)) + b"\n")
    _make_folder(private, 0o700)
    for name, content in files.items():
        path = folder / name
        if is_mounted := path.parent.parent == private:
            _make_folder(path.parent, 0o755)
        _write(path, content)
        if is_mounted or path.parent == private:
            path.chmod(0o644 if is_mounted else 0o600)
    for path in [*private.glob("config/*"), *private.glob("tls/*")]:
        if path.relative_to(folder).as_posix() not in files and path.is_file():
            path.unlink()


def _make_folder(folder: Path, mode: int) -> None:
    make_folder(folder)
    with naming_failures("protect", folder):
        folder.chmod(mode)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
