"""From quadrank.toml and typed roots to Settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from webcore.config import keys
from webcore.config.checks import check_settings
from webcore.config.document import Document, KeyPath, read_document
from webcore.config.domains import Values, configured_domains, site_domains
from webcore.config.sites import Site, named
from webcore.config.suggestions import heading, unknown_key
from webcore.config.values import BadValueError, Reader
from webcore.errors import UsageError
from webcore.settings import (
    ClusterSettings,
    CrawlSettings,
    Credentials,
    RankSettings,
    SearchSettings,
    Settings,
)


def load_config(path: Path | None, sites: Sequence[Site] = ()) -> Settings:
    """The settings in the file at `path`, or the defaults. Raises UsageError.

    `sites`, if any, replace the file's domains. They take its defaults for all domains, and the
    [[domain]] table with the same root.
    """
    document = read_document(path) if path else Document("", "", {})
    reader = _TableReader(document, keys.tables(path.absolute().parent if path else Path()))
    crawl, cluster = reader.table("crawl"), reader.table("cluster")
    defaults = {key: crawl.pop(key) for key in keys.DOMAIN_DEFAULTS if key in crawl}
    files = {key: cluster.pop(key) for key in keys.CREDENTIAL_FILES if key in cluster}

    configured = configured_domains(document, reader.domain_tables(), defaults)
    listed = [*reader.sites(), *(Site(domain.root) for domain in configured)]
    domains = site_domains(listed, configured, defaults)
    if sites:
        domains = site_domains(sites, domains, defaults)
    dedicated = [address for domain in configured for address in domain.workers]
    cluster["workers"] = tuple(dict.fromkeys((*cluster.get("workers", ()), *dedicated)))

    settings = Settings(
        domains=named(domains),
        crawl=CrawlSettings(**crawl),
        rank=RankSettings(**reader.table("rank")),
        search=SearchSettings(**reader.table("search")),
        cluster=ClusterSettings(credentials=Credentials(**files), **cluster),
    )
    try:
        check_settings(settings)
    except UsageError as error:
        if path is None or sites:
            raise
        raise document.error((), str(error)) from None
    return settings


class _TableReader:
    """Checks the tables of a document, key by key."""

    def __init__(self, document: Document, tables: dict[str, keys.Keys]) -> None:
        self._document = document
        self._tables = tables
        for key in document.content:
            if key != "sites" and key not in tables:
                raise document.error((key,), unknown_key(key, None, tables))

    def table(self, name: str) -> Values:
        return self._values((name,), name, self._document.content.get(name, {}))

    def domain_tables(self) -> list[Values]:
        found = self._document.content.get("domain", [])
        if not isinstance(found, list):
            raise self._document.error(
                ("domain",), "each domain starts with a line [[domain]], in double brackets"
            )
        return [self._values(("domain", n), "domain", entry) for n, entry in enumerate(found)]

    def sites(self) -> list[Site]:
        found = self._document.content.get("sites", [])
        if isinstance(found, list) and any(isinstance(entry, dict) for entry in found):
            raise self._document.error(
                ("sites",), "sites is a list of URLs; for a table, write [[domain]]"
            )
        return [Site(root) for root in self._value(("sites",), keys.SITES, found)]

    def _values(self, at: KeyPath, name: str, table: object) -> Values:
        if not isinstance(table, dict):
            message = f"{name} must be a table; write {heading(name)} with its keys below"
            raise self._document.error(at, message)
        readers = self._tables[name]
        values = {}
        for key, value in table.items():
            if key not in readers:
                raise self._document.error((*at, key), unknown_key(key, name, self._tables))
            values[key] = self._value((*at, key), readers[key], value)
        return values

    def _value(self, at: KeyPath, read: Reader[Any], value: object) -> Any:
        try:
            return read(value)
        except BadValueError as error:
            raise self._document.error(at, f"{at[-1]} {error}", error.item) from None
