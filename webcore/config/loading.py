"""Builds Settings from quadrank.toml and the roots given beside it, and checks them as a whole."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from webcore.config.schema import SHARED_KEYS, Values, validate_config
from webcore.config.sites import Site, named, root_key
from webcore.config.tomlfile import KeyPath, TomlFile, read_toml
from webcore.errors import UsageError
from webcore.plaintext import counted
from webcore.presets import PRESET_KEYS, preset_defaults, with_preset
from webcore.scope import Scopes
from webcore.settings import Credentials, Domain, LoginKeys, Preset, Settings, keys_of
from webcore.validators import BadValueError, shown, split_login

MAX_ALL_SHARDS = 2000


def load_config(
    path: Path | None,
    sites: Sequence[Site] = (),
    preset: Preset | None = None,
    passwords: bool = True,
) -> Settings:
    """The settings in the file at `path`, or the defaults. Raises UsageError.

    `sites`, if any, replace the file's domains. They take its defaults for all domains, and the
    [[domain]] table with the same root. `preset` replaces the file's. Without `passwords`, those
    that come from the environment are left empty.
    """
    toml = read_toml(path) if path else TomlFile("", Path(), "", {})
    values = validate_config(toml)
    crawl, cluster = values.setdefault("crawl", {}), values.setdefault("cluster", {})
    named_preset = values.pop("preset", None)
    preset = preset or named_preset
    shared = {**preset_defaults(Domain, preset), **_take(crawl, SHARED_KEYS)}
    search = values.setdefault("search", {})
    values["explicit"] = sorted(crawl.keys() & PRESET_KEYS)
    search["explicit"] = sorted(search.keys() & PRESET_KEYS)
    search["pins"] = _pins(toml, values.pop("pin", []))
    cluster["credentials"] = _take(cluster, keys_of(Credentials))

    entries = values.pop("domain", [])
    for entry in () if passwords else entries:
        if "password" not in entry and entry.pop("password_env", None):
            entry["password"] = ""
    configured = _configured_domains(toml, entries, shared)
    roots = [*values.pop("sites", ()), *(domain.root for domain in configured)]
    domains = _site_domains([Site(root) for root in roots], configured, shared)
    if sites:
        domains = _site_domains(sites, domains, shared)
    dedicated = [address for domain in configured for address in domain.workers]
    cluster["workers"] = tuple(dict.fromkeys((*cluster.get("workers", ()), *dedicated)))

    settings = replace(with_preset(convert(values, Settings), preset), domains=named(domains))
    try:
        check_settings(settings)
    except UsageError as error:
        if path is None or sites:
            raise
        raise toml.error((), str(error)) from None
    return settings


def _take(values: Values, names: Iterable[str]) -> Values:
    """Removes `names` from `values`, and returns those that were set."""
    return {name: values.pop(name) for name in names if name in values}


def _pins(toml: TomlFile, entries: list[Values]) -> list[Values]:
    for index, entry in enumerate(entries):
        for key, example in {"queries": '["term dates"]', "url": '"https://..."'}.items():
            if key not in entry:
                raise toml.error(("pin", index), f"[[pin]] has no {key}; add {key} = {example}")
    return entries


def _configured_domains(toml: TomlFile, entries: Sequence[Values], shared: Values) -> list[Domain]:
    """The domains of the [[domain]] tables. One that was given no name has an empty one."""
    domains: dict[tuple[str, ...], Domain] = {}
    names: set[str] = set()
    for index, entry in enumerate(entries):
        at = ("domain", index)
        domain = _configured_domain(toml, at, dict(entry), shared)
        earlier = domains.setdefault(root_key(domain.root), domain)
        if earlier is domain and domain.name.casefold() in names:
            message = f'name "{domain.name}" belongs to an earlier domain; choose another'
            raise toml.error((*at, "name"), message)
        if replace(earlier, root=domain.root) != domain:
            message = f"root {domain.root} belongs to an earlier domain; merge the two tables"
            raise toml.error((*at, "root"), message)
        if domain.name:
            names.add(domain.name.casefold())
    return list(domains.values())


def _site_domains(
    sites: Sequence[Site], configured: Sequence[Domain], shared: Values
) -> list[Domain]:
    """One domain for each distinct root, with the settings that the config has for that root."""
    known = {root_key(domain.root): domain for domain in configured}
    domains: dict[tuple[str, ...], Domain] = {}
    for site in sites:
        root, login = split_login(site.root)
        key = root_key(root)
        domain = domains.get(key) or known.get(key) or _domain(root, {}, shared)
        domains[key] = replace(
            domain, name=domain.name or site.name or "", basic_auth=login or domain.basic_auth
        )
    return list(domains.values())


def _configured_domain(toml: TomlFile, at: KeyPath, own: Values, shared: Values) -> Domain:
    if "root" not in own:
        raise toml.error(at, '[[domain]] has no root; add root = "https://..."')
    root, login = split_login(own.pop("root"))
    if login_keys := _take(own, keys_of(LoginKeys)):
        login = _login(toml, at, login_keys)
    if workers := own.get("workers"):
        shards = own.setdefault("shards", len(workers))
        if shards != len(workers):
            message = f"shards is {shards}, but workers lists {len(workers)}; remove shards"
            raise toml.error((*at, "shards"), message)
    if login and any(name.lower() == "authorization" for name, _ in own.get("headers", ())):
        message = "headers has Authorization, but the domain has a login too; keep one of them"
        raise toml.error((*at, "headers"), message)
    return replace(_domain(root, own, shared), basic_auth=login)


def _domain(root: str, own: Values, shared: Values) -> Domain:
    values: Values = {"name": "", **shared, **own}
    for key in shared.keys() & own.keys():
        if isinstance(own[key], tuple):
            values[key] = tuple(dict.fromkeys(shared[key] + own[key]))
    return Domain(root=root, **values)


def _login(toml: TomlFile, at: KeyPath, entry: Values) -> tuple[str, str]:
    if "username" not in entry:
        key = "password" if "password" in entry else "password_env"
        raise toml.error((*at, key), f'{key} needs a user; add username = "..."')
    if ("password" in entry) == ("password_env" in entry):
        message = "username needs either password or password_env; give exactly one"
        raise toml.error((*at, "username"), message)
    if "password" in entry:
        return entry["username"], entry["password"]
    variable = entry["password_env"]
    if password := os.environ.get(variable):
        return entry["username"], password
    # What does not look like a variable's name may be the password itself.
    name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else "a variable"
    message = f"password_env names {name}, which is not set; export it with the password"
    raise toml.error((*at, "password_env"), message)


def check_settings(settings: Settings) -> None:
    """Raises UsageError for a value out of range, or for values that contradict each other."""
    for table in (settings, settings.crawl, settings.rank, settings.search, settings.cluster):
        _check_values(table)
    credentials = settings.cluster.credentials
    if bool(credentials.tls_cert) != bool(credentials.tls_key):
        raise UsageError("tls_cert and tls_key go together; give both or neither")
    if credentials.tls_cert and not credentials.tls_ca:
        raise UsageError("tls_cert needs tls_ca, which vouches for the workers; add it")

    if (workers := len(settings.cluster.workers)) and settings.cluster.replicas > workers:
        raise UsageError(
            f"replicas is {settings.cluster.replicas}, but the cluster has only "
            f"{counted(workers, 'worker')}; add workers, or lower it"
        )
    if (shards := sum(domain.shards for domain in settings.domains)) > MAX_ALL_SHARDS:
        raise UsageError(
            f"{shards:,} domains and shards are more than the limit of {MAX_ALL_SHARDS:,}; "
            'let one domain cover many hosts, with scope = "*.example.edu"'
        )
    _check_domains(settings.domains, set(settings.cluster.workers))


def _check_domains(domains: tuple[Domain, ...], workers: set[str]) -> None:
    names: set[str] = set()
    for domain in domains:
        subject = f"domain {shown(domain.name)}: "
        _check_values(domain, subject)
        if domain.workers and len(domain.workers) != domain.shards:
            raise UsageError(
                f"{subject}shards is {domain.shards}, but workers lists {len(domain.workers)}; "
                "give one worker for each shard"
            )
        if address := next((each for each in domain.workers if each not in workers), None):
            raise UsageError(f"{subject}{address} is not a worker of the cluster; add it there")
        if domain.name in names:
            raise UsageError(f"two domains are named {shown(domain.name)}; rename one")
        names.add(domain.name)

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


def _check_values(table: Struct, subject: str = "") -> None:
    """Validates fields again, since options may have replaced them. Files are not read again."""
    keys = keys_of(type(table))
    for name in to_builtins(table):  # which omits defaults, such as None for "not set"
        if name in keys and not keys[name].file:
            try:
                keys[name].validate(getattr(table, name))
            except BadValueError as error:
                raise UsageError(f"{subject}{name} {error}") from None
