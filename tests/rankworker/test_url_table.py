"""A table made with the previous table's links equals one made from the records alone."""

import json
import random
from contextlib import closing

import pytest

from crawler.classification.profiles import Verdict
from crawler.frontier import Frontier, link_rules
from crawler.traps import Traps
from rankworker.crawling import visits as visits_module
from rankworker.crawling.journal import JournalRecord
from rankworker.crawling.previous_links import PreviousLinks
from rankworker.crawling.sources import PreviousCrawl
from rankworker.crawling.url_table import write_url_table
from rankworker.crawling.visits import Visits
from webcore.plan import Plan, Router
from webcore.records import Links, Markup, Outcome, Page, Text, Visit
from webcore.settings import CrawlSettings, Domain
from webcore.tables import UrlTable

ROOT = "http://a.test/"
URLS = [ROOT, *(f"{ROOT}{n}" for n in range(120))]
OTHERS = [f"http://{host}.test/{n}.pdf" for host in "abc" for n in range(20)]
COLUMNS = ("url", "outcome", "reason", "depth", "target", "flags", "title", "has_plain_links")


def answer(rng, url):
    if url != ROOT and rng.random() < 0.1:
        return JournalRecord(Visit(url, Outcome.REDIRECT, target=rng.choice(URLS)))
    urls = rng.sample(URLS + OTHERS, 100 if rng.random() < 0.04 else 5)
    urls += [f"{url}?sort={key}" for key in "ab" if rng.random() < 0.3]
    anchors = [f"é{rng.randrange(200)}" for _ in urls]
    unfollowed = [f"{ROOT}private/{rng.randrange(999)}"] * (rng.random() < 0.3)
    links = Links(urls, anchors, unfollowed, next=urls[: rng.random() < 0.2])
    markup = Markup(rng.choice(["", "", rng.choice(URLS)]))
    visit = Visit(url, Outcome.PAGE, digest=rng.randbytes(8), markup=markup)
    return JournalRecord.of(visit, Page(links, Text(f"Title {rng.random()}")))


def crawl(folder, previous_folder, site, settings, is_site, seed):
    """The table's rows, and how many pages took their links from the previous table."""
    domain = Domain("a", ROOT, deduplicate=is_site, follow_pagination=is_site)
    router = Router(Plan((domain, Domain("b", "http://b.test/")), settings))
    frontier, pages, reused = Frontier(router, 0, settings, Traps(0)), [], 0
    links = PreviousLinks.open(previous_folder, link_rules(settings, domain))
    with (
        closing(PreviousCrawl(previous_folder)) as previous,
        closing(previous.open_next(folder, False, False)) as journal,
        closing(Visits(frontier, journal, links)) as visits,
    ):
        frontier.add(ROOT, 0)
        while ready := frontier.take_ready():
            for url in map(frontier.url, ready):
                record = site.get(url, JournalRecord(Visit(url, Outcome.DOCUMENT)))
                record = journal.store(record, previous.find(url))
                visits.add(record)
                reused += bool(links and links.row_of(record) >= 0)
                pages += [url] * (record.visit.outcome is Outcome.PAGE)
        broken, duplicate, original = random.Random(seed).sample(sorted(pages), 3)
        visits.absorb(original, visits.take_links(frontier.numbers[duplicate]), 1, False)
        write_url_table(visits, router, [Verdict(broken, "soft 404", is_broken=True)])
    table = UrlTable.open(folder)
    pairs = zip(table.link_targets, table.link_anchors, strict=True)
    worded = [(target, table.anchors[anchor]) for target, anchor in pairs]
    return [list(getattr(table, name)) for name in (*COLUMNS, "link_starts")], worded, reused


@pytest.mark.parametrize("seed", range(4))
def test_reused_links_change_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(visits_module, "_CACHED_ANCHORS", 50)
    rng = random.Random(seed)
    site, before = {url: answer(rng, url) for url in URLS}, None
    for number, (max_links, is_site) in enumerate(
        [(0, True)] * 3 + [(0, False)] * 2 + [(4, False)] * 2, start=1
    ):
        site |= {url: answer(rng, url) for url in rng.sample(URLS[1:], 10)}
        given = site, CrawlSettings(depth=3, max_links=max_links), is_site, number
        *fresh, _ = crawl(tmp_path / "fresh" / str(number), tmp_path / "none", *given)
        *found, reused = crawl(tmp_path / str(number), tmp_path / str(number - 1), *given)
        assert found == fresh
        assert (reused > 0) == (before == (max_links, is_site))
        before = max_links, is_site


def test_a_damaged_table_gives_no_links(tmp_path):
    rng, settings = random.Random(0), CrawlSettings()
    crawl(tmp_path / "1", tmp_path / "0", {u: answer(rng, u) for u in URLS}, settings, False, 0)
    path, rules = tmp_path / "1" / UrlTable.FILE, link_rules(settings, Domain("a", ROOT))
    assert PreviousLinks.open(path.parent, rules)
    data = bytearray(path.read_bytes())
    anchors = json.JSONDecoder().raw_decode(data[data.index(b'{"url"') :].decode("latin-1"))[0][
        "anchors"
    ]
    data[anchors["offset"] + 5] ^= 1  # a crawl reads them only at its end
    path.write_bytes(data)
    assert PreviousLinks.open(path.parent, rules) is None
