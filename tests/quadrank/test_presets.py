"""A preset changes only defaults, and holds wherever the settings travel."""

import pytest
from msgspec import json

from quadrank.deploy.portable import portable_config
from quadrank.jobs.options import CrawlOptions, Location
from quadrank.jobs.workspace import Workspace
from webcore.catalog import Catalog
from webcore.config import load_config
from webcore.errors import UsageError
from webcore.presets import following
from webcore.settings import Settings

ROOT = "https://a.test/"
CRAWL_KEYS = ("documents", "deduplicate", "detect_soft_404", "follow_pagination", "sitemaps")
CLASSIC = ("exact", "pagerank", True, True, 5, False, False, False, False, False)
SITE = ("forgiving", "relevance", False, False, 10, True, True, True, True, True)
CLASSIC_KEYS = (
    '[search]\nmatch = "exact"\npage_order = "pagerank"\nshow_scores = true\nold_snapshots = true\n'
    "[crawl]\ndepth = 5\n" + "".join(f"{key} = false\n" for key in CRAWL_KEYS)
)


def values(settings):
    search, domain = settings.search, settings.domains[0]
    page = (search.match, search.page_order, search.show_scores, search.old_snapshots)
    return (*page, settings.crawl.depth, *(getattr(domain, key) for key in CRAWL_KEYS))


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def config(text):
        (tmp_path / "own.toml").write_text(text)
        return tmp_path / "own.toml"

    return config


def crawled(*roots, **options):
    workspace = Workspace(CrawlOptions(roots, **options), print, strict=True)
    workspace.data.mkdir(exist_ok=True)
    workspace.save_options()
    return workspace.settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", CLASSIC), ('preset = "classic"', CLASSIC), ('preset = "Site"', SITE),
     (f'preset = "site"\n{CLASSIC_KEYS}', CLASSIC)],
)  # fmt: skip
def test_defaults_survive_storing_and_deploying(config, text, expected):
    settings = load_config(config(f'sites = "{ROOT}"\n{text}'))
    assert values(settings) == expected
    assert json.decode(json.encode(settings), type=Settings) == settings
    portable = portable_config(settings, None).files["quadrank.toml"].decode()
    assert load_config(config(portable)) == settings


def test_a_domain_overrides_the_preset(config):
    text = f'preset = "site"\nsites = "b.test"\n[[domain]]\nroot = "{ROOT}"\ndocuments = false'
    assert [each.documents for each in load_config(config(text)).domains] == [True, False]


def test_the_flag_is_remembered_until_sites_are_named_again(config):
    assert values(crawled(ROOT, preset="site")) == SITE
    assert values(Workspace(Location(), print).settings) == values(crawled()) == SITE
    assert crawled(depth=5).crawl.depth == crawled().crawl.depth == 5
    assert values(crawled(preset="classic")) == CLASSIC
    crawled(preset="site")
    assert values(crawled(ROOT)) == CLASSIC


def test_the_flag_overrides_the_configs_preset_but_not_its_keys(config):
    path = config(f'preset = "classic"\nsites = "{ROOT}"')
    assert values(crawled(config=path, preset="site")) == SITE
    path.unlink()
    assert values(crawled()) == SITE
    assert values(crawled(ROOT, config=config(CLASSIC_KEYS), preset="site")) == CLASSIC


def test_an_unknown_preset_is_refused(config):
    with pytest.raises(UsageError, match='--preset must be "classic" or "site", not "web"'):
        crawled(ROOT, preset="web")
    with pytest.raises(UsageError, match='line 1: preset must be "classic" or "site"'):
        load_config(config('preset = "web"'))


def test_a_config_with_no_sites_follows_the_cluster(config):
    catalog = Catalog(settings=load_config(config(f'preset = "site"\nsites = "{ROOT}"')))

    def on_cluster(text):
        workspace = Workspace(Location(config=config(text)), print)
        settings = workspace.settings_with(catalog)
        searching = following(workspace.settings.search, "site")
        assert (searching.match, searching.show_scores) == values(settings)[:3:2]
        return values(settings)

    assert on_cluster("") == SITE
    assert on_cluster('preset = "classic"') == CLASSIC
    assert on_cluster(CLASSIC_KEYS) == CLASSIC[:5] + SITE[5:]  # the domains are the cluster's
