"""What to tell someone whose config has a key that does not exist, or not in that table."""

from webcore.config.keys import Keys
from webcore.config.values import nearest, shown

# What other tools and other spellings call our keys.
_OTHER_NAMES = {
    "url": "root",
    "start_url": "root",
    "urls": "sites",
    "roots": "sites",
    "start_urls": "sites",
    "site": "domain",
    "max_depth": "depth",
    "delay": "rate",
    "rate_limit": "rate",
    "concurrency": "connections",
    "iterations": "rounds",
    "max_rounds": "rounds",
    "alpha": "damping",
    "damping_factor": "damping",
    "include": "scope",
    "allowed_domains": "scope",
    "user": "username",
    "title": "name",
    "order": "page_order",
    "cors": "cors_origins",
    "secret": "secret_file",
    "retention": "keep_snapshots",
}


def heading(table: str) -> str:
    return "[[domain]]" if table == "domain" else f"[{table}]"


def unknown_key(key: str, table: str | None, tables: dict[str, Keys]) -> str:
    """The message for `key` in `table`, which is None at the top of the file."""
    top_level = ["sites", *tables]
    here = list(tables[table]) if table else top_level
    everywhere = {*top_level, *(name for keys in tables.values() for name in keys)}
    plain = key.strip().lower().replace("-", "_").replace(" ", "_")
    plain = _OTHER_NAMES.get(plain, plain)
    meant = plain if plain in everywhere else nearest(plain, here) or nearest(plain, everywhere)

    place = f"in {heading(table)}" if table else "at the top level"
    unknown = f"unknown key {shown(key)} {place}"
    if meant is None:
        return f"{unknown}; the keys there are {', '.join(here)}"
    if meant in here:
        return f"{unknown}; did you mean {heading(meant) if meant in tables else meant}?"
    if meant in tables:
        return f"{unknown}; start a new table with the line {heading(meant)}"
    homes = " or ".join(heading(name) for name, keys in tables.items() if meant in keys)
    home = f"under {homes}" if homes else "above the first table"
    if meant == key:
        return f"{key} does not belong {place}; move it {home}"
    return f"{unknown}; did you mean {meant}, {home}?"
