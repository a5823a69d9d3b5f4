"""From settings to the folder that holds a deployment's files."""

import secrets
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from quadrank.deploy.deployment import Deployment, Target, check, check_replicas, losses, placed
from quadrank.deploy.portable import Files, portable_config
from quadrank.deploy.rendering import MAIN_FILES, PRIVATE, SECRET, Contents, next_steps, render
from webcore.errors import UsageError
from webcore.files import make_folder, naming_failures, replacing
from webcore.settings import Credentials, Settings
from webcore.textfiles import read_text
from webcore.wire.protocol import read_credential, read_secret

RECORD = "deployment.json"


@dataclass(frozen=True)
class DeployReport:
    file: str
    workers: list[str]
    warnings: list[str]
    steps: list[str]


def generate(
    folder: Path, earlier: Deployment, wanted: Deployment, settings: Settings, config: Path | None
) -> DeployReport:
    """Write a deployment's files. Every check comes before the first write."""
    check(wanted)
    wanted = msgspec.structs.replace(wanted, replicas=settings.cluster.replicas)
    deployment = placed(wanted, sum(domain.shards for domain in settings.domains))
    too_few = check_replicas(deployment)
    contents = Contents(
        portable_config(settings, config),
        _worker_tls(deployment, settings.cluster.credentials),
        _secret_of(folder),
    )
    _write_files(folder, deployment, render(deployment, contents))
    return DeployReport(
        file=str(folder / MAIN_FILES[deployment.target]),
        workers=deployment.addresses,
        warnings=[*losses(earlier, deployment), *too_few, *_warnings(deployment, settings)],
        steps=next_steps(deployment, contents, folder),
    )


def _worker_tls(deployment: Deployment, files: Credentials) -> Files:
    if not files.tls_ca:
        return {}
    if not files.tls_cert:
        raise UsageError(
            "workers demand a client certificate; add tls_cert and tls_key to [cluster]"
        )
    if not (deployment.worker_cert and deployment.worker_key):
        first = deployment.addresses[0].partition(":")[0]
        raise UsageError(
            "the config has tls_ca, so the workers need a certificate for their names "
            f"({first} and so on); give --worker-cert and --worker-key"
        )
    return {
        "ca.pem": read_credential(files.tls_ca, "tls_ca"),
        "cert.pem": read_credential(deployment.worker_cert, "workers' certificate"),
        "key.pem": read_credential(deployment.worker_key, "workers' key"),
    }


def _warnings(deployment: Deployment, settings: Settings) -> list[str]:
    found = []
    if deployment.target == "swarm" and not deployment.nodes:
        found.append(
            "Without --nodes, Swarm may restart a worker on another machine, away from its data; "
            "name the machines that `docker node ls` lists, as in --nodes node1,node2"
        )
    if settings.cluster.workers:
        found.append("The deployment has its own workers, in place of those that the config names")
    if local := [domain.root for domain in settings.domains if _is_loopback(domain.root)]:
        found.append(
            f"In a container, {local[0]} is that container; give the site's name on the network"
        )
    return found


def _is_loopback(root: str) -> bool:
    host = urlsplit(root).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def load_deployment(folder: Path, target: Target) -> Deployment:
    """The deployment last written to `folder`. Refuses to overwrite files that are not ours."""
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


def _secret_of(folder: Path) -> str:
    """The one written earlier, or a new one."""
    path = folder / SECRET
    return read_secret(str(path)) if path.exists() else secrets.token_hex(32)


def _write_files(folder: Path, deployment: Deployment, files: Files) -> None:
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
