"""`quadrank init`, and the run that it advises."""

import re
import shlex

from tests.support.webserver import Site
from webcore import config


def test_the_advised_command_serves_a_forgiving_search(quadrank):
    with Site({"/": "<title>Admissions</title><p>Apply by January"}) as site:
        program, command, *options = shlex.split(quadrank.json("init", site.url())["next"])
        assert (program, command) == ("quadrank", "run")
        with quadrank.serving(*options, command=command) as server:
            assert server.json("/search", q="admission")["total"] == 1

    path = quadrank.folder / "quadrank.toml"
    written = path.read_text()
    assert "exists" in quadrank("init", "other.test", status=2).stderr
    assert path.read_text() == written
    path.write_text(re.sub(r"(?m)^# (\w+ = |\[\w+\]$)", r"\1", written))
    assert config.load_config(path).search.hidden == ("/drafts/",)


def test_the_config_means_what_the_arguments_do(quadrank):
    listed = quadrank.folder / "sites.csv"
    listed.write_text('name,url\n"Arts ""&"" {Letters}",a.test\nLab,b.test\nLab,c.test\n,d.test\n')
    roots = ["https://me:p%40ss@e.test/", "bücher.test/a b/", "www.a.test"]
    printed = quadrank("init", *roots, "--sites", listed, "-c", "my conf/q.toml", "--data", "d")
    assert "quadrank run --serve -c 'my conf/q.toml' --data d" in printed.stdout
    assert "p%40ss" not in printed.stdout

    path = quadrank.folder / "my conf/q.toml"
    expected = config.load_config(
        None, [*map(config.Site, roots), *config.read_sites(listed)], "site"
    )
    assert set(config.load_config(path).domains) == set(expected.domains)
    assert path.stat().st_mode & 0o077 == 0


def test_a_wrong_call_writes_nothing(quadrank):
    assert "no site" in quadrank("init", status=2).stderr
    quadrank("init", "ftp://a.test/", status=2)
    assert not any(quadrank.folder.iterdir())
