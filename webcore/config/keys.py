"""Every key of quadrank.toml, with the reader that checks its value."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from webcore.config import file_values
from webcore.config.network_values import header_value, headers, origin, proxy, worker_address
from webcore.config.sites import domain_name, split_login
from webcore.config.values import (
    BadValueError,
    Reader,
    accepted_by,
    list_of,
    number,
    one_of,
    seconds,
    shown,
    switch,
    text,
    whole_number,
)
from webcore.scope import parse_scope
from webcore.settings import MAX_ROUNDS

Keys = dict[str, Reader[Any]]

MAX_DEPTH = 100
MAX_RATE = 100_000
MIN_RATE = 0.001
MAX_CONNECTIONS = 256
MAX_RETRIES = 10
MAX_SWEEPS = 1000
MAX_SHARDS = 256
MAX_ALL_SHARDS = 2000
MAX_SNAPSHOTS = 10_000
MAX_COUNT = 1_000_000_000
MAX_TIMEOUT = 3600
MAX_DEADLINE = 60
MAX_PATIENCE = 86_400


def _rate(value: object) -> float:
    rate = number(0, MAX_RATE, "requests a second (0 for no cap),")(value)
    if 0 < rate < MIN_RATE:
        raise BadValueError(f"must be at least {MIN_RATE}, or 0 for no cap, not {shown(value)}")
    return rate


def _page_cap(value: object) -> int | None:
    return None if value is False else whole_number(0, MAX_COUNT)(value) or None


def _colour(value: object) -> str:
    digits = value.strip().removeprefix("#").lower() if isinstance(value, str) else ""
    if not re.fullmatch(r"([0-9a-f]{3}){1,2}", digits):
        raise BadValueError(f'must be a hex colour, as in "#1e4d2b", not {shown(value)}')
    return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


def _synonym_group(value: object) -> tuple[str, ...]:
    group = list_of(text)(value.split(",") if isinstance(value, str) else value)
    if len(group) < 2:
        raise BadValueError('must have two words or more, as in [["lab", "laboratory"]]')
    return group


def _synonyms(value: object) -> tuple[tuple[str, ...], ...]:
    """Groups of words; a lone group, or a table of words and their equals, will do."""
    if isinstance(value, dict):
        value = [
            [word, *same] if isinstance(same, list) else [word, same]
            for word, same in value.items()
        ]
    elif (
        value
        and isinstance(value, list)
        and all(isinstance(word, str) and "," not in word for word in value)
    ):
        value = [value]
    return list_of(_synonym_group)(value)


def _username(value: object) -> str:
    name = text(value)
    if ":" in name:
        raise BadValueError("cannot hold a colon; give the password in password or password_env")
    return name


def _password(value: object) -> str:
    if not isinstance(value, str):
        raise BadValueError('must be text in quotes, as in "..."')
    return value


def _pattern(value: object) -> str:
    """Refuses what would silently match nothing, such as a regular expression."""
    pattern = text(value)
    host = pattern.partition("/")[0]
    if "\\" in pattern or not re.fullmatch(r"|localhost|\[.*|\*.*|\w[\w-]*[.:*].*", host):
        raise BadValueError(
            'must start with /, * or a host, as in "/calendar/" or "*?print=", and is no '
            f"regular expression; {shown(value)} would match nothing"
        )
    return pattern


_patterns = list_of(_pattern)
_workers = list_of(worker_address)
_root = accepted_by(split_login)

CRAWL: Keys = {
    "depth": whole_number(0, MAX_DEPTH),
    "rate": _rate,
    "connections": whole_number(1, MAX_CONNECTIONS),
    "timeout": seconds(0.01, MAX_TIMEOUT),
    "retries": whole_number(0, MAX_RETRIES),
    "user_agent": header_value,
    "resolve": list_of(text),
    "allow_networks": list_of(text),
    "trap_limit": whole_number(0, MAX_COUNT),
}
RANK: Keys = {
    "damping": number(0, 1),
    "rounds": whole_number(1, MAX_ROUNDS),
    "sweeps": whole_number(1, MAX_SWEEPS),
}
SEARCH: Keys = {
    "hidden": _patterns,
    "synonyms": _synonyms,
    "deadline": seconds(0.01, MAX_DEADLINE),
    "cors_origins": list_of(origin),
    "page_order": one_of("pagerank", "relevance"),
    "name": domain_name,
    "colour": _colour,
}
CLUSTER: Keys = {
    "workers": _workers,
    "keep_snapshots": whole_number(1, MAX_SNAPSHOTS),
    "patience": seconds(0, MAX_PATIENCE),
}
DOMAIN: Keys = {
    "name": domain_name,
    "scope": list_of(accepted_by(parse_scope)),
    "exclude": _patterns,
    "shards": whole_number(1, MAX_SHARDS),
    "workers": _workers,
    "max_pages": _page_cap,
    "sitemaps": switch,
    "ignore_selectors": list_of(text),
    "proxy": proxy,
}
CREDENTIAL_FILES = ("secret_file", "tls_ca", "tls_cert", "tls_key")
# Keys of a domain that [crawl] can set for all domains.
DOMAIN_DEFAULTS = ("exclude", "max_pages", "sitemaps", "ignore_selectors", "ca_file", "proxy")
SITES = list_of(_root)


def tables(folder: Path) -> dict[str, Keys]:
    """The keys of each table: those above, which Settings holds as typed, and those it converts."""
    domain: Keys = {
        "root": _root,
        **DOMAIN,
        "headers": headers,
        "username": _username,
        "password": _password,
        "password_env": text,
        "ca_file": partial(file_values.certificates, folder),
    }
    return {
        "crawl": CRAWL | {key: domain[key] for key in DOMAIN_DEFAULTS},
        "rank": RANK,
        "search": {
            **SEARCH,
            "stop_words": partial(file_values.stop_words, folder),
            "logo": partial(file_values.logo, folder),
        },
        "cluster": CLUSTER
        | dict.fromkeys(CREDENTIAL_FILES, partial(file_values.file_path, folder)),
        "domain": domain,
    }
