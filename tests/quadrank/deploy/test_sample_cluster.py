"""docker-compose.yml and its config. scripts/check-compose runs them for real."""

import tomllib
from itertools import chain
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crawler.dns import GuardedResolver
from quadrank.demo import domains
from webcore.config import Site, load_config
from webcore.urls import host_key

ROOT = Path(__file__).parents[3]
CONFIG = ROOT / "config" / "quadrank.toml"


def test_the_config_lists_the_campus():
    assert load_config(CONFIG).domains == domains("campus.localhost", 8401)


def test_only_the_campus_has_no_rate_cap():
    sample, own = load_config(CONFIG), load_config(CONFIG, [Site("https://cs.example.edu/")])
    assert sample.crawl.rate is None and own.crawl.rate is None
    resolver = GuardedResolver(sample.crawl, [domain.root for domain in sample.domains])
    assert all(resolver.is_loopback(host_key(domain.root)) for domain in sample.domains)
    assert not resolver.is_loopback(host_key(own.domains[0].root))


def test_it_is_the_cluster_that_deploy_writes(quadrank):
    written = quadrank.json("deploy", "compose", "-c", CONFIG, "--console")
    generated = yaml.safe_load((quadrank.folder / written["file"]).read_text())
    sample = yaml.safe_load((ROOT / "docker-compose.yml").read_text())

    assert sample["volumes"] == generated["volumes"]
    assert set(sample["services"]) == {*generated["services"], "campus"}
    for name, service in generated["services"].items():
        for key in ("command", "environment", "healthcheck", "restart", "depends_on", "cap_drop"):
            assert sample["services"][name].get(key) == service.get(key), (name, key)


def test_every_package_goes_into_the_image():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {f"!{name}" for name in packages} <= set((ROOT / ".dockerignore").read_text().split())


def test_every_dependency_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = chain(project["dependencies"], *project["optional-dependencies"].values())
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().split())
    for each in map(Requirement, wanted):
        if each.name != "quadrank":
            assert pins[canonicalize_name(each.name)] in each.specifier
