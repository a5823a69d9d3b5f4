"""A cluster that the environment names, so that a config in a container needs only its sites."""

import os
from pathlib import Path

from msgspec.structs import replace

from webcore.errors import UsageError
from webcore.settings import Settings
from webcore.validators import BadValueError, worker_address


def with_environment(settings: Settings) -> Settings:
    """The variables replace `workers` and `secret_file` of [cluster]."""
    cluster = settings.cluster
    if listed := os.environ.get("QUADRANK_CLUSTER_WORKERS", "").replace(",", " ").split():
        dedicated = [address for domain in settings.domains for address in domain.workers]
        try:
            workers = tuple(dict.fromkeys([*map(worker_address, listed), *dedicated]))
        except BadValueError as error:
            raise UsageError(f"each of QUADRANK_CLUSTER_WORKERS {error}") from None
        cluster = replace(cluster, workers=workers)
    if secret_file := os.environ.get("QUADRANK_SECRET_FILE"):
        credentials = replace(cluster.credentials, secret_file=str(Path(secret_file).absolute()))
        cluster = replace(cluster, credentials=credentials)
    return replace(settings, cluster=cluster)
