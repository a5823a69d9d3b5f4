import math

from msgspec.structs import replace

from coordinator.crawling.schedule import Schedule, attempts_after
from webcore.catalog import Attempt, Catalog, Corpus, DomainSummary
from webcore.settings import CrawlSettings, Domain, Settings

HOUR, DAY, START = 3600, 86_400, 1_700_000_000  # 2023-11-14T22:13:20Z
NEWS, REST = Domain("news", "http://n.test/", every=HOUR), Domain("rest", "http://r.test/")
SETTINGS = Settings((NEWS, REST))
CORPUS = Corpus(1, tuple(DomainSummary(d.name, d.root, 1) for d in SETTINGS.domains), ())
CRAWLED = Catalog(
    settings=SETTINGS, crawl=CORPUS, attempts={"news": Attempt(START), "rest": Attempt(START)}
)
MONTHLY = Schedule(since=START + 5, default=30 * DAY)


def test_each_domain_is_due_by_its_own_interval_or_a_little_before():
    seconds = (10, HOUR - 200, HOUR - 10, 29 * DAY, 30 * DAY)
    due = [MONTHLY.due(SETTINGS, CRAWLED, START + each) for each in seconds]
    assert due == [set(), set(), {"news"}, {"news"}, {"news", "rest"}]


def test_a_domain_with_no_interval_is_due_once():
    assert Schedule(since=START + 5).due(SETTINGS, CRAWLED, START + 10) == {"rest"}
    assert Schedule(since=START - 5).times(SETTINGS, CRAWLED, START + 10)["rest"] == math.inf


def test_any_change_but_of_the_interval_makes_a_domain_due():
    def due(*domains, depth=5):
        return MONTHLY.due(Settings(domains, CrawlSettings(depth)), CRAWLED, START + 10)

    assert due(replace(NEWS, every=600), replace(REST, every=DAY)) == set()
    assert due(NEWS, replace(REST, exclude=("/old",)), Domain("new", "http://x/")) == {
        "rest",
        "new",
    }
    assert due(NEWS, REST, depth=6) == {"news", "rest"}
    assert MONTHLY.due(SETTINGS, CRAWLED, START - DAY) == {"news", "rest"}  # the clock went back


def test_retries_back_off_up_to_the_interval_and_a_success_ends_that():
    catalog, now, pauses = CRAWLED, START + HOUR, []
    for failed in [True] * 6 + [False, True]:
        attempts = attempts_after(catalog, ["news", "rest"], {"news": failed}, now, now)
        catalog = replace(catalog, attempts=attempts)
        pauses.append(MONTHLY.times(SETTINGS, catalog, now)["news"] - now)
        now += pauses[-1]
    assert pauses == [300, 600, 1200, 2400, HOUR, HOUR, HOUR, 300]
    assert catalog.attempts["rest"] == Attempt(START)


def test_a_catalog_without_attempts_goes_by_the_end_of_each_crawl():
    domains = tuple(replace(d, crawled="2023-11-14T22:13:20Z") for d in CORPUS.domains)
    old = Catalog(settings=SETTINGS, crawl=replace(CORPUS, domains=domains))
    assert MONTHLY.times(SETTINGS, old, START) == {"news": START + HOUR, "rest": START + 30 * DAY}
