import pytest
import trustme


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("crawler.fetch.FIRST_BACKOFF", 0.001)
    monkeypatch.setattr("crawler.fetch.PROBE_BACKOFF", 0.001)
    monkeypatch.setattr("crawler.robots.ROBOTS_BACKOFF", 0.05)


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()
