"""The tables of quadrank.toml, and the validation of a file against them."""

from difflib import get_close_matches
from typing import Any

from webcore import settings
from webcore.config.tomlfile import KeyPath, TomlFile
from webcore.errors import UsageError
from webcore.settings import Key, keys_of
from webcore.validators import BadValueError, root_urls, shown

Values = dict[str, Any]  # the keys that one table sets, validated, by the name of their field

SHARED_KEYS = {name: key for name, key in keys_of(settings.Domain).items() if key.shared}
TOP_LEVEL_KEYS = {
    "sites": Key(root_urls, aka="urls roots start_urls"),
    **keys_of(settings.Settings),
}
TABLES = {
    "crawl": keys_of(settings.CrawlSettings) | SHARED_KEYS,
    "rank": keys_of(settings.RankSettings),
    "search": keys_of(settings.SearchSettings),
    "cluster": keys_of(settings.ClusterSettings) | keys_of(settings.Credentials),
    "console": keys_of(settings.ConsoleSettings),
    "alerts": keys_of(settings.AlertSettings),
    "domain": keys_of(settings.Domain) | keys_of(settings.LoginKeys),
    "pin": keys_of(settings.Pin),
}
_REPEATED_TABLES = ("domain", "pin")  # written in double brackets
_OTHER_NAMES = {"site": "domain"} | {
    word: key.alias or name
    for keys in (TOP_LEVEL_KEYS, *TABLES.values())
    for name, key in keys.items()
    for word in key.aka.split()
}


def validate_config(toml: TomlFile) -> Values:
    """The keys that the file sets, and no defaults. Raises UsageError, with the line.

    A table is a nested Values, and a repeated table a list of them.
    """
    return _table(toml, (), "", toml.content)


def _table(toml: TomlFile, at: KeyPath, table: str, content: object) -> Values:
    if not isinstance(content, dict):
        message = f"{table} must be a table; write {_heading(table)} with its keys below"
        raise toml.error(at, message)
    fields, values = key_names(table), Values()
    for name, value in content.items():
        if name in fields:
            key = TABLES.get(table, TOP_LEVEL_KEYS)[fields[name]]
            values[fields[name]] = _value(toml, (*at, name), key, value)
        elif table or name not in TABLES:
            raise toml.error((*at, name), _unknown_key(name, table))
        elif name not in _REPEATED_TABLES:
            values[name] = _table(toml, (name,), name, value)
        elif isinstance(value, list):
            values[name] = [_table(toml, (name, n), name, each) for n, each in enumerate(value)]
        else:
            message = f"each {name} starts with a line [[{name}]], in double brackets"
            raise toml.error((name,), message)
    return values


def _value(toml: TomlFile, at: KeyPath, key: Key, value: object) -> Any:
    try:
        return key.validate(toml.folder, value) if key.file else key.validate(value)
    except BadValueError as error:
        raise toml.error(at, f"{at[-1]} {error}", error.item) from None
    except UsageError as error:  # from reading a file that the value names
        raise toml.error(at, f"{at[-1]} is unusable: {error}") from None


def key_names(table: str) -> dict[str, str]:
    """The keys of `table` as a config spells them, each with its field. "" is the top level."""
    return {key.alias or name: name for name, key in TABLES.get(table, TOP_LEVEL_KEYS).items()}


def _heading(table: str) -> str:
    return f"[[{table}]]" if table in _REPEATED_TABLES else f"[{table}]"


def _unknown_key(key: str, table: str) -> str:
    """The message for a key that `table` does not have, with the key that was probably meant."""
    top_level = [*key_names(""), *TABLES]
    here = list(key_names(table)) if table else top_level
    everywhere = {*top_level, *(name for each in TABLES for name in key_names(each))}
    plain = key.strip().lower().replace("-", "_").replace(" ", "_")
    plain = plain if plain in here else _OTHER_NAMES.get(plain, plain)
    close = get_close_matches(plain, here, 1, 0.7) or get_close_matches(plain, everywhere, 1, 0.7)
    meant = plain if plain in everywhere else next(iter(close), None)

    place = f"in {_heading(table)}" if table else "at the top level"
    unknown = f"unknown key {shown(key)} {place}"
    if meant is None:
        return f"{unknown}; the keys there are {', '.join(here)}"
    if meant in here:
        return f"{unknown}; did you mean {_heading(meant) if meant in TABLES else meant}?"
    if meant in TABLES:
        return f"{unknown}; start a new table with the line {_heading(meant)}"
    homes = " or ".join(_heading(name) for name in TABLES if meant in key_names(name))
    home = f"under {homes}" if homes else "above the first table"
    if meant == key:
        return f"{key} does not belong {place}; move it {home}"
    return f"{unknown}; did you mean {meant}, {home}?"
