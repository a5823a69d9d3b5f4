"""Writes Settings as a self-contained folder: a quadrank.toml, and the files that it names."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
import tomli_w

from webcore.config.sites import root_key
from webcore.config.tomlfile import read_toml
from webcore.errors import UsageError
from webcore.presets import preset_defaults
from webcore.settings import ClusterSettings, Domain, Preset, SearchSettings, Settings
from webcore.validators import split_login, variable_name
from webcore.wire.protocol import read_credential

CONFIG = "quadrank.toml"
_BANNER = "# Written by `quadrank deploy`. Change your own config, and run that command again.\n\n"

Table = dict[str, Any]
Files = dict[str, bytes]
Variables = Mapping[tuple[str, str], str]  # the password variable of each domain, by root_key


class PortableConfig(NamedTuple):
    files: Files
    variables: list[str]  # the environment variables that hold passwords


def portable_config(settings: Settings, source: Path | None) -> PortableConfig:
    """The config lists no workers, and no password that `source` takes from the environment."""
    files: Files = {}
    variables = _password_variables(source) if source else {}
    preset = settings.preset
    domains = [
        _under(preset, domain, _domain(domain, variables, files)) for domain in settings.domains
    ]
    crawl, search = settings.crawl, settings.search
    tables = {
        "crawl": _under(preset, crawl, _table(crawl), settings.explicit),
        "rank": _table(settings.rank),
        "search": _under(preset, search, _search(search, files), search.explicit),
        "cluster": _cluster(settings.cluster, files),
        "console": _table(settings.console),
        "alerts": _table(settings.alerts),
    }
    parts = [tomli_w.dumps({"preset": preset})] if preset else []
    parts += [tomli_w.dumps({name: table}) for name, table in tables.items() if table]
    parts += [_repeated("domain", domain) for domain in domains]
    parts += [_repeated("pin", _table(pin)) for pin in search.pins]
    files[CONFIG] = (_BANNER + "\n".join(parts)).encode()
    used = {domain["password_env"] for domain in domains if "password_env" in domain}
    return PortableConfig(files, sorted(used))


def _repeated(name: str, table: Table) -> str:
    """tomli_w would shorten a list of tables to inline ones."""
    return tomli_w.dumps({name: table}).replace(f"[{name}]", f"[[{name}]]", 1)


def _table(values: msgspec.Struct, *left_out: str) -> Table:
    return {key: value for key, value in msgspec.to_builtins(values).items() if key not in left_out}


def _under(
    preset: Preset | None, values: msgspec.Struct, table: Table, explicit: Sequence[str] = ()
) -> Table:
    """`table`, with those of the presets' keys that `preset` alone would not give."""
    for key, default in preset_defaults(type(values), preset).items():
        table[key] = getattr(values, key)
        if table[key] == default and key not in explicit:
            del table[key]
    return table


def _domain(domain: Domain, variables: Variables, files: Files) -> Table:
    table = _table(domain, "workers", "basic_auth", "ca_pem")
    if domain.headers:
        table["headers"] = dict(domain.headers)
    if pem := domain.ca_pem.encode():
        known = (name for name, content in files.items() if content == pem)
        table["ca_file"] = next(known, f"ca-{len(files) + 1}.pem")
        files[table["ca_file"]] = pem
    if domain.basic_auth:
        user, password = domain.basic_auth
        if variable := variables.get(root_key(domain.root)):
            table |= {"username": user, "password_env": variable}
        elif re.fullmatch(r"[\w@.+-]+", user):
            table |= {"username": user, "password": password}
        else:  # a root can carry any user, even an empty one
            login = f"{quote(user, safe='')}:{quote(password, safe='')}"
            table["root"] = domain.root.replace("://", f"://{login}@", 1)
    return table


def _search(search: SearchSettings, files: Files) -> Table:
    table = _table(search, "explicit", "pins")
    if search.logo:
        table["logo"] = f"logo.{search.logo.rpartition('.')[2].lower()}"
        files[table["logo"]] = read_credential(search.logo, "logo")
    return table


def _cluster(cluster: ClusterSettings, files: Files) -> Table:
    table = _table(cluster, "workers", "credentials")
    for key, path in _table(cluster.credentials, "secret_file").items():
        table[key] = f"{key.replace('_', '-')}.pem"
        files[table[key]] = read_credential(path, key)
    return table


def _password_variables(source: Path) -> Variables:
    variables = {}
    for table in read_toml(source).content.get("domain", []):
        if "password_env" in table:
            root = split_login(table["root"].strip())[0]
            variable = variables[root_key(root)] = variable_name(table["password_env"])
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
                raise UsageError(
                    f"{source}: password_env of {root} is no name for a variable in a container; "
                    "use letters, digits and underscores"
                )
    return variables
