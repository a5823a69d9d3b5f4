import errno
import os
from contextlib import closing

import pytest

from rankworker.crawling.journal import FinishedJournal, Journal, JournalReader, JournalRecord
from webcore.errors import StorageError
from webcore.records import Links, Outcome, Page, Text, Visit


def record(number):
    page = Page(Links([f"http://a.test/{number + 1}"], ["next"]), Text("Title", [f"é {number}"]))
    return JournalRecord.of(Visit(f"http://a.test/{number}", Outcome.PAGE), page)


@pytest.fixture
def written(tmp_path):
    with closing(Journal(tmp_path / "journal")) as journal:
        return journal.path, [journal.append(record(number)) for number in range(3)]


def test_a_torn_end_loses_only_the_torn_record(written):
    path, offsets = written
    whole = path.read_bytes()
    for length in range(offsets[2], len(whole), 7):
        path.write_bytes(whole[:length])
        with closing(Journal(path)) as journal:
            journal.append(record(9))
        with closing(FinishedJournal(path.parent, [path.name])) as reader:
            found = filter(None, (reader.find(f"http://a.test/{n}") for n in range(10)))
            assert [each.text().blocks for each in found] == [["é 0"], ["é 1"], ["é 9"]]
            assert not reader.damage


def test_no_changed_byte_goes_unnoticed(written):
    path, offsets = written
    whole = path.read_bytes()
    for position in range(offsets[1], offsets[2]):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with closing(JournalReader(path)) as reader, pytest.raises(StorageError, match="journal"):
            reader.read(offsets[1])


@pytest.mark.parametrize("spoil", [lambda p: p.write_bytes(b""), lambda p: os.utime(p, (0, 0))])
def test_an_unreadable_or_long_abandoned_journal_starts_afresh(written, spoil):
    spoil(written[0])
    with closing(Journal(written[0])) as journal:
        assert not journal.find("http://a.test/0")


def test_a_sync_that_failed_in_the_background_fails_the_crawl(written, monkeypatch):
    failures = [OSError(errno.EIO, "Input/output error")]

    def fail_once(descriptor):
        if failures:
            raise failures.pop()

    with closing(Journal(written[0])) as journal:
        monkeypatch.setattr("rankworker.crawling.journal.SYNC_SECONDS", -1)
        monkeypatch.setattr(os, "fsync", fail_once)
        journal.append(record(3))
        with pytest.raises(StorageError, match="Input/output error"):
            journal.sync()
