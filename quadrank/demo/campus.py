"""The whole campus as plain values: the same for the same addresses, and with no I/O."""

from collections.abc import Sequence
from random import Random

from quadrank.demo.pages import write_courses, write_front_pages, write_news, write_research
from quadrank.demo.quirks import add_quirks
from quadrank.demo.website import DEPARTMENTS, HOST_COUNT, Resource, Website
from webcore.errors import UsageError
from webcore.settings import Domain
from webcore.urls import origin, typed_url

_LAST_PORT = 65535


def domains(advertised_host: str, first_port: int) -> tuple[Domain, ...]:
    """The departments of a campus that is served on consecutive ports from `first_port`."""
    return domains_at(origins_of(advertised_host, ports_from(first_port)))


def ports_from(first_port: int) -> range:
    highest = _LAST_PORT - HOST_COUNT + 1
    if not 1 <= first_port <= highest:
        raise UsageError(
            f"the sample campus needs {HOST_COUNT} ports in a row; "
            f"choose a first one from 1 to {highest}, not {first_port}"
        )
    return range(first_port, first_port + HOST_COUNT)


def origins_of(host: str, ports: Sequence[int]) -> list[str]:
    name = f"[{host}]" if ":" in host else host
    return [origin(typed_url(f"http://{name}:{port}/")) for port in ports]


def domains_at(origins: Sequence[str]) -> tuple[Domain, ...]:
    return tuple(
        Domain(name=each.name, root=origins[each.host] + each.folder, sitemaps=each.sitemap)
        for each in DEPARTMENTS
    )


def build_campus(origins: Sequence[str]) -> list[dict[str, Resource]]:
    """For each of the HOST_COUNT `origins`, what it answers, by path."""
    sites = [Website(each, origins[each.host], Random(each.name)) for each in DEPARTMENTS]
    for site in sites:
        write_courses(site)
        write_research(site, sites)
        write_front_pages(site, sites, write_news(site))
    add_quirks({site.department.code: site for site in sites})
    hosts: list[dict[str, Resource]] = [{} for _ in origins]
    for site in sites:
        hosts[site.department.host].update(site.resources)
    return hosts
