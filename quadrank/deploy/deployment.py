"""What a deployment consists of, and how it changes without parting a worker from its data.

Workers are numbered, and none is tied to a domain: the coordinator leaves each shard where its data
is. So the data is safe as long as no worker goes away or changes its machine. No I/O.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from webcore.errors import UsageError
from webcore.validators import shown

Target = Literal["compose", "swarm", "kubernetes"]

MAX_DEFAULT_WORKERS = 32  # past this many shards, workers hold several each
WORKER_PORT = 7070
ANYWHERE = ""
_LEAST_VOTERS = 3  # so that a majority is left when one is down

_NAME = re.compile(r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?")
_IMAGE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./:@-]*")
_NODE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_SIZE = re.compile(r"[1-9][0-9]{0,5}[MGT]i?")


class Deployment(Struct, frozen=True):
    """Stored beside the files, so that options need to be given only once."""

    target: Target
    name: str = "quadrank"
    image: str = "quadrank"
    port: int = 8000
    console_port: int = 0  # 0 is no console
    every: int = 0  # seconds between runs; 0 leaves them to the user
    workers: int = 0  # as asked for; 0 is one for each shard
    nodes: tuple[str, ...] = ()
    volume_size: str = "10Gi"
    worker_cert: str = ""  # absolute paths
    worker_key: str = ""
    placement: tuple[str, ...] = ()  # the machine of each worker
    replicas: int = 1  # of each shard, as in the config

    def worker_name(self, index: int) -> str:
        """Kubernetes numbers a StatefulSet's pods from 0."""
        return f"worker-{index if self.target == 'kubernetes' else index + 1}"

    @property
    def worker_nodes(self) -> dict[str, str]:
        return {self.worker_name(index): node for index, node in enumerate(self.placement)}

    @property
    def addresses(self) -> list[str]:
        service = ".worker" if self.target == "kubernetes" else ""
        return [f"{name}{service}:{WORKER_PORT}" for name in self.worker_nodes]


def check(deployment: Deployment) -> None:
    """These values go into YAML and shell commands as they are. Raises UsageError."""
    rules = [
        ("--name", deployment.name, _NAME, "up to 30 small letters, digits and inner hyphens"),
        ("--image", deployment.image, _IMAGE, "an image, as in registry.example.edu/quadrank:1"),
        ("--volume-size", deployment.volume_size, _SIZE, "a size, as in 10Gi"),
        *(("--nodes", node, _NODE, "host names, as in node1,node2") for node in deployment.nodes),
    ]
    if deployment.console_port == deployment.port:
        raise UsageError(f"the search has port {deployment.port}; give --console-port another")
    for option, value, pattern, expected in rules:
        if not pattern.fullmatch(value):
            raise UsageError(f"{option} must be {expected}, not {shown(value)}")


def placed(deployment: Deployment, shards: int) -> Deployment:
    """`deployment` with workers for this many shards. Unless asked, none is removed or moved."""
    nodes = deployment.nodes or (ANYWHERE,)
    least = max(deployment.replicas, _LEAST_VOTERS, len(nodes)) if deployment.replicas > 1 else 1
    usual = max(len(deployment.placement), min(shards, MAX_DEFAULT_WORKERS), least)
    count = deployment.workers or usual
    staying = {n: node for n, node in enumerate(deployment.placement[:count]) if node in nodes}
    load = Counter(staying.values())
    placement = []
    for index in range(count):
        if (node := staying.get(index)) is None:
            node = min(nodes, key=load.__getitem__)
            load[node] += 1
        placement.append(node)
    return replace(deployment, placement=tuple(placement))


def check_replicas(deployment: Deployment) -> list[str]:
    """Raises UsageError if the copies have no room. Returns warnings."""
    replicas, workers = deployment.replicas, len(deployment.placement)
    if replicas == 1:
        return []
    if replicas > workers:
        raise UsageError(f"replicas is {replicas}, but --workers is {workers}; raise that")
    machines = Counter(deployment.placement)
    if deployment.target == "swarm" and (ANYWHERE in machines or len(machines) < replicas):
        raise UsageError(
            f"replicas is {replicas}, so the workers must be on {replicas} machines or more; name "
            "them with --nodes, and raise --workers if a new one gets none"
        )
    if deployment.target == "compose":
        return ["Compose has one machine, so the copies outlast a worker, but not that machine"]
    largest = max(machines.values()) if deployment.target == "swarm" else 1
    if 2 * largest >= workers:
        return [
            f"One machine has {largest} of the {workers} workers. While it is down, search is "
            "whole, but runs wait for a majority; spread the workers over three machines or more"
        ]
    return []


def losses(old: Deployment, new: Deployment) -> list[str]:
    """Warnings about the workers that the change separates from their data."""
    before, after = old.worker_nodes, new.worker_nodes
    if before and old.name != new.name:
        return [f"{new.name} is another cluster than {old.name}, and starts empty"]
    gone = [name for name in before if name not in after]
    moved = [name for name in before if after.get(name) not in (None, before[name])]
    sure = all(before[name] and after[name] for name in moved)
    return [
        *_loss("Removed", gone, old),
        *_loss("Moved to another machine" if sure else "May move to another machine", moved, old),
    ]


def _loss(how: str, workers: Sequence[str], old: Deployment) -> list[str]:
    consequence = "Their domains are missing until the next run, which names and fetches them again"
    if old.replicas > 1:
        consequence = "The next run makes up their copies; a shard with no other is fetched again"
    return [f"{how}: {', '.join(workers)}. {consequence}"] if workers else []
