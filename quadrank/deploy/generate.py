"""From settings to a deployment's folder."""

from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from quadrank.deploy import folder as folders
from quadrank.deploy.deployment import Deployment, check, losses, placed
from quadrank.deploy.portable import Files, portable_config
from quadrank.deploy.rendering import MAIN_FILES, Contents, next_steps, render
from webcore.errors import UsageError
from webcore.settings import Credentials, Settings
from webcore.wire.protocol import read_credential


@dataclass(frozen=True)
class Written:
    file: str
    workers: list[str]
    warnings: list[str]
    steps: list[str]


def generate(
    folder: Path, earlier: Deployment, wanted: Deployment, settings: Settings, config: Path | None
) -> Written:
    """Writes nothing unless all is well."""
    check(wanted)
    deployment = placed(wanted, sum(domain.shards for domain in settings.domains))
    contents = Contents(
        portable_config(settings, config),
        _worker_tls(deployment, settings.cluster.credentials),
        folders.secret_of(folder),
    )
    folders.write(folder, deployment, render(deployment, contents))
    return Written(
        file=str(folder / MAIN_FILES[deployment.target]),
        workers=deployment.addresses,
        warnings=[*losses(earlier, deployment), *_warnings(deployment, settings)],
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
