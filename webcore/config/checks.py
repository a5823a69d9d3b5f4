"""Checks of whole Settings, wherever their values came from."""

from msgspec import Struct

from webcore.config import keys
from webcore.config.values import BadValueError, shown
from webcore.errors import UsageError
from webcore.scope import Scopes
from webcore.settings import Domain, Settings


def check_settings(settings: Settings) -> None:
    """Raises UsageError for a value out of range, or for values that contradict each other."""
    _check_values(settings.crawl, keys.CRAWL)
    _check_values(settings.rank, keys.RANK)
    _check_values(settings.search, keys.SEARCH)
    _check_values(settings.cluster, keys.CLUSTER)
    credentials = settings.cluster.credentials
    if bool(credentials.tls_cert) != bool(credentials.tls_key):
        raise UsageError("tls_cert and tls_key go together; give both or neither")
    if credentials.tls_cert and not credentials.tls_ca:
        raise UsageError("tls_cert needs tls_ca, which vouches for the workers; add it")

    if (shards := sum(domain.shards for domain in settings.domains)) > keys.MAX_ALL_SHARDS:
        raise UsageError(
            f"{shards:,} domains and shards are more than the limit of {keys.MAX_ALL_SHARDS:,}; "
            'let one domain cover many hosts, with scope = "*.example.edu"'
        )
    names: set[str] = set()
    workers = set(settings.cluster.workers)
    for domain in settings.domains:
        _check_domain(domain, workers)
        if domain.name in names:
            raise UsageError(f"two domains are named {shown(domain.name)}; rename one")
        names.add(domain.name)
    _check_roots(settings.domains)


def _check_roots(domains: tuple[Domain, ...]) -> None:
    scopes = Scopes(domains)
    for number, domain in enumerate(domains):
        subject = f"domain {shown(domain.name)}: the root {domain.root}"
        owner = scopes.owner(domain.root)
        if owner is None:
            raise UsageError(f"{subject} is outside its scope; add it to scope")
        if owner != number:
            raise UsageError(
                f"{subject} is in the scope of {shown(domains[owner].name)}; change root or scope"
            )
        if pattern := scopes.excluded(domain.root, number):
            raise UsageError(f"{subject} is excluded by {shown(pattern)}; narrow that pattern")


def _check_domain(domain: Domain, workers: set[str]) -> None:
    subject = f"domain {shown(domain.name)}: "
    _check_values(domain, keys.DOMAIN, subject)
    if domain.workers and len(domain.workers) != domain.shards:
        raise UsageError(
            f"{subject}shards is {domain.shards}, but workers lists {len(domain.workers)}; "
            "give one worker for each shard"
        )
    for address in domain.workers:
        if address not in workers:
            raise UsageError(f"{subject}{address} is not a worker of the cluster; add it there")


def _check_values(values: Struct, readers: keys.Keys, subject: str = "") -> None:
    for key, read in readers.items():
        value = getattr(values, key)
        if value is None or (value == "" and key in ("colour", "proxy")):
            continue
        try:
            read(value)
        except BadValueError as error:
            raise UsageError(f"{subject}{key} {error}") from None
