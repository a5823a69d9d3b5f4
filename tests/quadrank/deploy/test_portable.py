"""A config that is carried into a container means there what it meant at home."""

import shutil
from pathlib import Path

import pytest
import trustme
from msgspec.structs import replace

from quadrank.deploy.portable import portable_config
from webcore.config import load_config

EVERY_KEY = Path(__file__).parents[3] / "examples" / "every-key.toml"
AWKWARD = r"""
sites = ["https://us%3Aer:p%40ss%2F@a.example/", "http://:token@b.example/", "bücher.example"]

[crawl]
ca_file = "../far/one.pem"
rate = 0
proxy = "http://user:word@proxy.example:3128"
exclude = ["/old/"]

[search]
logo = "../far/My Logo.SVG"
stop_words = "../far/stop.txt"
synonyms = { lab = ["laboratory", "labs"] }

[[domain]]
name = '[domain] "$HOME" ${X} {{ y }} # \ 物理: no'
root = "https://c.example/a%20b/"
username = "crawler"
password = " '\"$x\n "
ca_file = "../far/two.pem"
headers = { X-Token = "a$b", "X.Y" = "z" }
shards = 3

[[domain]]
root = "https://d.example/"
username = "first last"
password_env = "${D_PASSWORD}"
ca_file = false
proxy = false
"""


def carried(config, to):
    portable = portable_config(load_config(config), config)
    to.mkdir()
    for name, content in portable.files.items():
        (to / name).write_bytes(content)
    return portable


def test_files_logins_and_odd_names_arrive(tmp_path, monkeypatch):
    monkeypatch.setenv("D_PASSWORD", "stays-at-home")
    config, far = tmp_path / "home" / "quadrank.toml", tmp_path / "far"
    config.parent.mkdir(), far.mkdir()
    config.write_text(AWKWARD, encoding="utf-16", newline="\r\n")
    for name in ("one.pem", "two.pem"):
        trustme.CA().cert_pem.write_to_path(far / name)
    (far / "My Logo.SVG").write_text("<svg/>")
    (far / "stop.txt").write_text("und # a comment\nfür\n")
    before = load_config(config)

    portable = carried(config, tmp_path / "container")
    shutil.rmtree(far)
    after = load_config(tmp_path / "container" / "quadrank.toml")

    assert after == replace(before, search=replace(before.search, logo=after.search.logo))
    assert Path(after.search.logo).read_text() == "<svg/>"
    assert portable.variables == ["D_PASSWORD"]
    assert not any(b"stays-at-home" in content for content in portable.files.values())


def test_every_key_arrives_but_the_workers_and_their_secret(tmp_path):
    config = Path(shutil.copy(EVERY_KEY, tmp_path))
    (tmp_path / "secrets").mkdir()
    for name in ("ca.pem", "coordinator.pem", "coordinator-key.pem"):
        (tmp_path / "secrets" / name).write_text(name)
    before = load_config(config)

    carried(config, tmp_path / "container")
    after = load_config(tmp_path / "container" / "quadrank.toml")

    files = after.cluster.credentials
    assert after == replace(
        before,
        domains=tuple(replace(domain, workers=()) for domain in before.domains),
        cluster=replace(before.cluster, workers=(), credentials=files),
    )
    assert files.secret_file == ""
    assert Path(files.tls_key).parent.name == "container"
    assert Path(files.tls_key).read_text() == "coordinator-key.pem"


@pytest.mark.parametrize("choice", ['"none"', '"smart"', '["none"]'])
def test_the_stop_list_arrives(tmp_path, choice):
    config = tmp_path / "quadrank.toml"
    config.write_text(f"sites = 'a.example'\n[search]\nstop_words = {choice}")
    carried(config, tmp_path / "container")
    assert load_config(tmp_path / "container" / "quadrank.toml") == load_config(config)
