"""How long work tells its user what it is doing."""

from typing import Protocol

from webcore.crawl_talk import Progress


class Observer(Protocol):
    def say(self, line: str) -> None: ...

    def crawling(self, domain: str, progress: Progress) -> None: ...

    def crawl_ended(self) -> None: ...
