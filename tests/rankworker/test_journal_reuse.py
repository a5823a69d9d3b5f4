"""One journal across crawls: what is parsed, written, linked and compacted."""

import asyncio
import random
import shutil
from contextlib import closing
from dataclasses import fields

import numpy as np
import pytest

from crawler.visitor import Visitor
from rankworker.crawling import positions
from rankworker.crawling.compaction import MAX_FILES, MAX_GARBAGE, save_crawl
from rankworker.crawling.journal import JournalReader, JournalRecord
from rankworker.crawling.sources import LiveSource, PreviousCrawl, ReplaySource
from rankworker.layout import DataFolder
from tests.support.visiting import lone_visitor
from tests.support.webserver import Response, Site, status
from webcore.arrays import Strings
from webcore.errors import StorageError
from webcore.records import Outcome, Visit
from webcore.tables import UrlTable


class Shard:
    """A shard's crawls, without a frontier."""

    def __init__(self, root):
        self.data, self.number = DataFolder(root), 0

    @property
    def folder(self):
        return self.data.crawl("a", self.number)

    def open(self, compact=False):
        self.previous = PreviousCrawl(self.folder)
        return self.previous.open_next(self.data.crawl("a", self.number + 1), False, compact)

    def abandon(self, journal):
        journal.close()
        self.previous.close()

    def commit(self, journal, records):
        """Returns the records as a ranking reads them."""
        blank = {each.name: np.zeros(len(records), np.uint8) for each in fields(UrlTable)}
        table = UrlTable(**blank)
        table.url = Strings.of(each.visit.url for each in records)
        table.record = np.array([each.offset for each in records], np.int64)
        save_crawl(table, journal)
        self.abandon(journal)
        self.number += 1
        self.data.prune({self.number}, ())
        self.data.prune_crawl(self.number)
        table = UrlTable.open(self.folder)
        with closing(JournalReader(self.folder / table.journal[0])) as reader:
            return [reader.read(position) for position in table.record.tolist()]

    def crawl(self, site, domain=None, **options):
        async def visit_all():
            async with lone_visitor(site.url("/"), domain=domain, retries=0) as visitor:
                source = LiveSource(journal, self.previous, visitor)
                return [await source.record(site.url(path)) for path in site.pages]

        journal = self.open(**options)
        return self.commit(journal, asyncio.run(visit_all()))

    def files(self):
        paths = set(self.folder.iterdir()) - {self.folder / "urls", self.folder / "journal-index"}
        return {path.name: path.read_bytes() for path in paths}


@pytest.fixture
def shard(tmp_path):
    return Shard(tmp_path)


@pytest.fixture
def parsed(monkeypatch):
    urls, extract = [], Visitor._extract
    monkeypatch.setattr(
        Visitor,
        "_extract",
        lambda self, content: urls.append(content.url) or extract(self, content),
    )
    return urls


def stored(url, text, **visit):
    return JournalRecord(Visit(url, Outcome.PAGE, **{"status": 200} | visit), b"outline", text)


def test_what_is_unchanged_is_neither_parsed_nor_written(shard, parsed):
    pages = {
        "/tagged": "amber",
        "/plain": Response("basalt", etag=False),
        "/notes.txt": Response("Notes on cobalt", content_type="text/plain", etag=False),
        "/moved": Response("<meta http-equiv=refresh content='0;url=/plain'>", etag=False),
        "/gone": status(404),
    }
    with Site(pages) as site:
        first = shard.crawl(site, {"documents": True})
        files, inode = shard.files(), (shard.folder / "journal.1").stat().st_ino
        assert len(parsed) == 4
        for _ in range(2):
            assert shard.crawl(site, {"documents": True}) == first
    assert len(parsed) == 4
    assert shard.files() == files and (shard.folder / "journal.1").stat().st_ino == inode


@pytest.mark.parametrize(
    "header",
    [
        {"X-Robots-Tag": "noindex"},
        {"Content-Type": "text/html; charset=koi8-r"},
        {"Content-Language": "de"},
        {"Refresh": "0; url=/other"},
        {"Link": "</other>; rel=canonical"},
        {"Last-Modified": "Mon, 02 Mar 2020 10:00:00 GMT"},
        {"ETag": '"new"'},
    ],
    ids=lambda header: next(iter(header)),
)
def test_the_same_body_with_another_header_reads_as_in_a_first_crawl(tmp_path, shard, header):
    domain = {"deduplicate": True}
    with Site({"/a.html": Response("café", etag=False)}) as site:
        [before] = shard.crawl(site, domain)
        site.pages["/a.html"].headers = header
        [after], [fresh] = shard.crawl(site, domain), Shard(tmp_path / "fresh").crawl(site, domain)
    assert after[:3] == fresh[:3]
    assert after[:3] != before[:3]


def test_new_validators_and_failures_refer_to_the_old_text(shard, parsed):
    with Site({"/": Response(random.Random(1).randbytes(4000).hex())}) as site:
        [first], page = shard.crawl(site), site.pages["/"]
        for answer in (Response(page.body, headers={"ETag": '"2"'}), status(500), status(500)):
            site.pages["/"] = answer
            assert shard.crawl(site)[0].packed_text == first.packed_text
            assert [first.packed_text in each for each in shard.files().values()].count(True) == 1
            assert sum(map(len, shard.files().values())) < len(first.encode()) + 400
        site.pages["/"] = Response(page.body, headers={"ETag": '"2"'})
        assert not shard.crawl(site)[0].visit.kept
        assert site.log[-1].status == 304 and len(parsed) == 1


@pytest.mark.parametrize("spoil", ["record", "header", "file", "index"])
def test_a_damaged_record_is_fetched_again_and_named(shard, spoil):
    with Site({f"/{n}": f"page {n}" for n in range(8)}) as site:
        first = shard.crawl(site)
        path = shard.folder / ("journal-index" if spoil == "index" else "journal.1")
        content = bytearray(path.read_bytes())
        content[len(content) // 2 if spoil == "record" else 0] ^= 1
        path.unlink() if spoil == "file" else path.write_bytes(content)
        live = shard.open()
        with pytest.raises(StorageError, match=path.name), closing(live):
            replay = ReplaySource(live, shard.previous)
            with closing(replay.journal):
                for each in first:
                    asyncio.run(replay.record(each.visit.url))
        shard.previous.close()
        site.log.clear()
        assert [each[:3] for each in shard.crawl(site)] == [each[:3] for each in first]
        [problem] = shard.previous.problems()
        assert str(path) in problem and problem.endswith("was fetched again")
        assert sum(each.status == 200 for each in site.log) == (1 if spoil == "record" else 8)
        shard.crawl(site)
        assert not shard.previous.problems()


def test_a_replay_writes_no_record(shard):
    journal = shard.open()
    urls = [f"http://a.test/{n}" for n in range(9)]
    first = shard.commit(journal, [journal.store(stored(url, b"old"), None) for url in urls])
    with closing(shard.open()) as live:
        replay = ReplaySource(live, shard.previous)
        found = shard.commit(replay.journal, [asyncio.run(replay.record(url)) for url in urls])
    assert found == first and list(shard.files()) == ["journal.1"]


@pytest.mark.parametrize("seed", range(2))
def test_random_crawls_with_kills_keep_every_record_and_the_disk_level(shard, seed, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr(positions, "_MIN_BUFFER", 7)
    chance, web, dead, seen = random.Random(seed), {}, [], {}

    def change(url):
        if url in web and chance.random() < 0.3:
            web[url] = stored(url, web[url].packed_text, etag=str(chance.random()))
            return
        dead.extend([web.pop(url).packed_text] if url in web else [])
        if chance.random() < 0.9:
            web[url] = stored(url, chance.randbytes(chance.choice([300, 300, 9000])))

    def visit(journal, url):
        record = web[url]
        if record.packed_text == getattr(old := shard.previous.find(url), "packed_text", None):
            record = stored(url, record.packed_text, etag=record.visit.etag, status=304)
        return journal.store(record, old)

    for _ in range(150):
        for _ in range(chance.choice([0, 1, 1, 1, 2, 2, 3, 9]) if web else 60):
            change(f"http://a.test/{chance.randrange(40)}")
        journal = shard.open(compact=(compact := chance.random() < 0.03))
        if chance.random() < 0.3:  # killed, with torn ends
            done = [visit(journal, url) for url in chance.sample(sorted(web), len(web) // 2)]
            shard.abandon(journal)
            for path in journal.path.parent.iterdir():
                path.write_bytes(path.read_bytes() + chance.randbytes(chance.randrange(40)))
            journal = shard.open(compact)
            assert [journal.find(each.visit.url) for each in done] == done
        found = shard.commit(journal, [journal.find(url) or visit(journal, url) for url in web])
        assert [(each.visit.url, each.visit.etag, each.packed_text) for each in found] == [
            (url, each.visit.etag, each.packed_text) for url, each in web.items()
        ]
        files = shard.files()
        assert all(seen.setdefault(name, content) == content for name, content in files.items())
        assert len(files) <= MAX_FILES
        live = sum(len(each.encode()) + 100 for each in web.values())
        assert sum(map(len, files.values())) * (1 - MAX_GARBAGE) <= live
        assert not (compact and any(text in each for text in dead for each in files.values()))
    assert sum(name.startswith("compacted") for name in seen) in range(5, 50)


def test_a_crawl_can_be_saved_again_and_where_there_are_no_hard_links(shard, monkeypatch):
    journal = shard.open()
    records = [journal.store(stored(f"http://a.test/{n}", b"text"), None) for n in range(9)]
    first = shard.commit(journal, records)
    shutil.copytree(shard.folder, kept := shard.data.root / "kept")
    journal = shard.open()
    shard.commit(journal, [journal.store(each, each) for each in first])
    shutil.copytree(kept, shard.data.crawl("a", 1))  # as if the catalog had not been written
    shard.number = 1
    monkeypatch.setattr("os.link", lambda *paths: (_ for _ in ()).throw(PermissionError()))
    journal = shard.open()
    assert shard.commit(journal, [journal.store(each, each) for each in first]) == first
