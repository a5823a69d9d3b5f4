"""The files of each target, and the commands that start it. No I/O but reading the templates."""

import base64
import hmac
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2
from msgspec import Struct

from quadrank.deploy.deployment import WORKER_PORT, Deployment
from quadrank.deploy.portable import Files, PortableConfig
from webcore.errors import UsageError

PRIVATE = "private"  # the folder of whatever may hold a password or a key
SECRET = f"{PRIVATE}/secret"
MAIN_FILES = {"compose": "docker-compose.yml", "swarm": "stack.yml", "kubernetes": "quadrank.yml"}

_SWARM_SECRET_BYTES = 500 * 1024 - 1
_KUBERNETES_SECRET_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Contents:
    """What the containers are given."""

    config: PortableConfig  # for the search and the coordinator
    tls: Files  # for the workers
    secret: str  # Compose makes its own


class _SwarmSecret(Struct):
    key: str
    file: str
    target: str
    digest: str


def render(deployment: Deployment, contents: Contents) -> Files:
    """By path within the deployment's folder."""
    _check_sizes(deployment, contents.config.files)
    target = deployment.target
    files = {
        MAIN_FILES[target]: _fill(f"{target}.yml", deployment, contents).encode(),
        f"{PRIVATE}/.gitignore": b"*\n",
    }
    if target != "compose":
        files[SECRET] = f"{contents.secret}\n".encode()
    if target == "kubernetes":
        return files | {
            f"{PRIVATE}/secrets.yml": _fill("secrets.yml", deployment, contents).encode()
        }
    for folder, group in (("config", contents.config.files), ("tls", contents.tls)):
        files |= {f"{PRIVATE}/{folder}/{name}": content for name, content in group.items()}
    return files


def next_steps(deployment: Deployment, contents: Contents, folder: Path) -> list[str]:
    text = _fill(f"{deployment.target}-steps.txt", deployment, contents)
    return [f"cd {shlex.quote(str(folder))}", *text.splitlines()]


def _check_sizes(deployment: Deployment, files: Files) -> None:
    largest = max(files, key=lambda name: len(files[name]))
    if deployment.target == "swarm" and len(files[largest]) > _SWARM_SECRET_BYTES:
        raise UsageError(f"{largest} is too large: Swarm carries files under 500 KiB; shrink it")
    total = sum(map(len, files.values()))
    if deployment.target == "kubernetes" and total > _KUBERNETES_SECRET_BYTES:
        raise UsageError(
            f"the config and its files are over the 1 MiB that Kubernetes carries; shrink {largest}"
        )


def _fill(template: str, deployment: Deployment, contents: Contents) -> str:
    def digest(*parts: bytes) -> str:
        """Keyed, so that it tells nothing about a password."""
        return hmac.new(contents.secret.encode(), b"\0".join(parts), "sha256").hexdigest()[:10]

    def swarm_secrets(folder: str, files: Mapping[str, bytes]) -> list[_SwarmSecret]:
        return [
            _SwarmSecret(key, f"{PRIVATE}/{folder}/{name}", f"/{folder}/{name}", digest(content))
            for name, content in sorted(files.items())
            for key in [name.replace(".", "-")]
        ]

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = _base64
    return environment.get_template(f"{template}.jinja").render(
        it=deployment,
        worker_port=WORKER_PORT,
        config=contents.config.files,
        variables=contents.config.variables,
        tls=contents.tls,
        secret=contents.secret.encode(),
        digest=digest,
        swarm_secrets=swarm_secrets,
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
