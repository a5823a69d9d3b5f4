"""Refreshes one batch of a shard's URLs: fetches them, and decides on each one's edit."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from crawler.classification.errors import is_error_address
from crawler.classification.profiles import Verdict
from crawler.variants import known_variant, parameters
from crawler.visitor import Visitor
from rankworker.crawling.classifying import PROBE_NAME, without_blocks
from rankworker.crawling.journal import JournalRecord
from rankworker.edits.classifying import StoredSite
from rankworker.edits.log import Edit, EditedPage, Version
from rankworker.edits.pages import Pages
from webcore.messages.refresh import Change, Refreshed
from webcore.plan import NOBODY, Router
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.scope import folder_of
from webcore.urls import origin, path_of

MAX_RELATIVES = 3  # pages that are fetched to see whether a new URL is their twin

_ONLY_RANKED = "documents are ranked, but never fetched or searched"
_NOINDEX = "noindex: the page asks to stay out of search results"


class ShardRefresh:
    """A URL whose answer is that of another page names it as `target`, and that is refreshed too.

    If it belongs to another shard, the caller must see to that. `site` is None where the
    domain classifies nothing.
    """

    def __init__(
        self,
        router: Router,
        shard: int,
        roots: Sequence[str],
        visitor: Visitor,
        pages: Pages,
        site: StoredSite | None,
    ) -> None:
        self.results: dict[str, Refreshed] = {}
        self.edits: list[EditedPage] = []
        self._router, self._shard, self._visitor = router, shard, visitor
        self._roots, self._pages, self._site = roots, pages, site
        self._number = router.domain_of[shard]
        self._domain = router.plan.domains[self._number]
        self._fetches: dict[str, asyncio.Task[JournalRecord]] = {}

    async def run(self, urls: Sequence[str]) -> None:
        try:
            for url in urls:
                page = self._pages.other_spelling(url) or url
                is_own = self._router.shard(url) == self._shard
                if is_own and not (self._refusal(url) or self._refusal(page)):
                    self._fetch(page)
            for url in urls:
                await self._follow(url)
        finally:
            for task in self._fetches.values():
                task.cancel()
            await asyncio.gather(*self._fetches.values(), return_exceptions=True)

    async def _follow(self, url: str) -> None:
        for _ in range(2 * MAX_REDIRECTS):
            if not url or url in self.results or self._router.shard(url) != self._shard:
                return
            url = (await self._result(url)).target

    async def _result(self, url: str) -> Refreshed:
        if url not in self.results:
            self.results[url] = await self._refresh(url)
        return self.results[url]

    async def _refresh(self, url: str) -> Refreshed:
        if refusal := self._refusal(url):
            return refusal
        if other := self._pages.other_spelling(url):
            onward = (await self._result(other)).target
            if self._pages.is_node(other) or onward not in ("", url):
                return Refreshed(url, Change.UNCHANGED, f"another spelling of {other}", other)
        record = await self._through_redirect_loop(await self._fetch(url))
        if problem := self._problem(record):
            return problem
        page = await self._classify(record)
        result = _compared(self._pages.find(url), page.edit)
        self.edits.append(page)
        self._pages.edits[url] = page.edit
        if self._site:
            self._site.note(page.edit, record)
        return result

    def _refusal(self, url: str) -> Refreshed | None:
        """As in a crawl, no pattern shuts out a root."""
        if url in self._roots:
            return None
        if pattern := self._router.scopes.excluded(url, self._number):
            return Refreshed(url, Change.REFUSED, f"it matches the excluded pattern {pattern}")
        if self._domain.deduplicate and (variant := known_variant(url)):
            change = Change.UNCHANGED if variant.base else Change.REFUSED
            return Refreshed(url, change, f"{variant.kind}, which is not fetched", variant.base)
        return None

    def _problem(self, record: JournalRecord) -> Refreshed | None:
        """The result of an answer that changes nothing."""
        visit, url = record.visit, record.visit.url
        if visit.outcome is Outcome.FAILED:
            change, reason = Change.FAILED, visit.reason
        elif visit.outcome is Outcome.REFUSED:
            change, reason = Change.REFUSED, visit.reason
        elif visit.outcome is Outcome.DOCUMENT and not visit.status:
            kinds = "only PDF, office and text files are searched"
            change, reason = Change.REFUSED, kinds if self._domain.documents else _ONLY_RANKED
        else:
            return None
        return Refreshed(url, change, reason, indexed=self._pages.is_result(url))

    def _fetch(self, url: str) -> asyncio.Task[JournalRecord]:
        """The request has no condition, since a date cannot tell two edits in one second apart."""

        async def visit() -> JournalRecord:
            return JournalRecord.of(*await self._visitor.visit(url))

        if url not in self._fetches:
            self._fetches[url] = asyncio.create_task(visit())
        return self._fetches[url]

    def _may_fetch(self, url: str) -> bool:
        scopes = self._router.scopes
        return scopes.owner(url) == self._number and not scopes.excluded(url, self._number)

    async def _through_redirect_loop(self, record: JournalRecord) -> JournalRecord:
        """Some sites redirect in a loop until the client returns their cookie."""
        chain = [record.visit]
        while (target := chain[-1].target) and len(chain) <= MAX_REDIRECTS:
            if target == record.visit.url:
                if any(hop.sets_cookie for hop in chain) and (
                    arrival := await self._visitor.follow_cookie_loop(target, self._may_fetch)
                ):
                    return JournalRecord.of(*arrival)
                break
            if not self._may_fetch(target):
                break
            chain.append((await self._fetch(target)).visit)
        return record

    async def _classify(self, record: JournalRecord) -> EditedPage:
        visit, url = record.visit, record.visit.url
        edit = Edit(url, visit.outcome, Version.of(visit), visit.reason, visit.target)
        if not edit.is_node or not (visit.outcome is Outcome.PAGE or visit.file_type):
            return EditedPage(edit, record)
        edit = replace(edit, title=record.outline()[0], is_result=not visit.noindex)
        edit = replace(edit, reason=_NOINDEX) if visit.noindex else edit
        verdict = self._as_before(edit, await self._verdict(record))
        if verdict is None:
            return EditedPage(edit, record)
        if verdict.omitted:
            own_text = without_blocks(record, verdict.omitted).text()
            return EditedPage(replace(edit, reason=verdict.reason), record, own_text)
        outcome = Outcome.BROKEN if verdict.is_broken else visit.outcome
        edit = replace(edit, reason=verdict.reason, target=verdict.target, is_result=False)
        return EditedPage(replace(edit, outcome=Outcome.TWIN if edit.target else outcome), record)

    def _as_before(self, edit: Edit, verdict: Verdict | None) -> Verdict | None:
        """A verdict on this very version stands, since a crawl judges by the whole site."""
        known = self._pages.crawled(edit.url)
        if not (known and edit.version.digest and known.version == edit.version):
            return verdict
        if known.outcome is Outcome.TWIN:
            if (verdict and verdict.target) or not self._pages.has_crawled(edit):
                return verdict
            return Verdict(edit.url, "the last crawl found the same content there", known.target)
        is_left_out = verdict is not None and not verdict.omitted
        if known.is_node and known.is_result == edit.is_result:
            return None if is_left_out else verdict
        reason = (
            verdict.reason if verdict and is_left_out else "the last crawl found no content in it"
        )
        return Verdict(edit.url, reason, is_broken=not known.is_node)

    async def _verdict(self, record: JournalRecord) -> Verdict | None:
        url, site = record.visit.url, self._site
        known = self._pages.find(url)
        twin_of = known.target if known and known.outcome is Outcome.TWIN else ""
        if twin_of and self._router.shard(twin_of) not in (self._shard, NOBODY):
            return Verdict(url, "the last crawl found the same content there", twin_of)
        is_new = not self._pages.is_node(url)
        relatives = list(islice(self._relatives(record), MAX_RELATIVES)) if is_new else []
        fetched = [await self._fetch(other) for other in relatives]
        for other in fetched:
            if _has_same_content(record, other) or (
                other.visit.url == twin_of and _has_failed(other)
            ):
                return Verdict(url, "the same content", other.visit.url)
            if other.visit.url == twin_of or other.visit.outcome is not Outcome.PAGE:
                await self._result(other.visit.url)  # it may have moved here
        if site is None:
            return None
        lookalikes = []
        if is_new and self._domain.deduplicate:
            lookalikes = await asyncio.to_thread(site.lookalikes, record)
        if record.visit.outcome is not Outcome.PAGE:
            return await self._among_documents(record, lookalikes)
        probe = await self._probe(site, record)
        verdict, duplicates = await asyncio.to_thread(
            site.judge, record, probe, lookalikes, fetched
        )
        # What was stored of an original is not enough: the page may have moved here from there.
        for original in list(filter(self._is_own_node, duplicates))[:MAX_RELATIVES] * is_new:
            fetched.append(other := await self._fetch(original))
            found = await asyncio.to_thread(site.judge, record, probe, (), fetched)
            is_copy = original in found.duplicates and other.visit.outcome is Outcome.PAGE
            if is_copy or _has_failed(other):
                reason = verdict.reason if verdict and verdict.target else "the same content"
                return Verdict(url, reason, original)
            await self._result(original)
        return None if verdict and verdict.target else verdict

    async def _among_documents(self, record: JournalRecord, equal: Sequence[str]) -> Verdict | None:
        for url in list(filter(self._is_own_node, equal))[:MAX_RELATIVES]:
            if _has_same_content(record, other := await self._fetch(url)) or _has_failed(other):
                return Verdict(record.visit.url, "the same content", url)
            await self._result(url)
        return None

    def _is_own_node(self, url: str) -> bool:
        is_own = self._pages.is_node(url) and self._router.shard(url) == self._shard
        return is_own and not self._refusal(url)

    def _relatives(self, record: JournalRecord) -> Iterator[str]:
        """The pages that a URL may be a twin of, going by its address, its markup and its past."""
        visit, url = record.visit, record.visit.url
        known, (place, _, query), pairs = self._pages.find(url), url.partition("?"), parameters(url)
        urls = [known.target] if known and known.outcome is Outcome.TWIN else []
        if visit.markup and visit.markup.canonical and self._domain.deduplicate:
            urls.append(visit.markup.canonical)
        for n in range(len(pairs) if 1 < len(pairs) <= MAX_REDIRECTS else 0):
            urls.append(f"{place}?{'&'.join(pairs[:n] + pairs[n + 1 :])}")
        if query:
            urls.append(place)
        elif path_of(url) != "/":
            urls.append(place[:-1] if place.endswith("/") else f"{place}/")
        others = dict.fromkeys(self._pages.other_spelling(each) or each for each in urls)
        return (other for other in others if other != url and self._is_own_node(other))

    async def _probe(self, site: StoredSite, record: JournalRecord) -> JournalRecord | None:
        """The answer for an address that cannot exist, if the page may be just that."""
        if not self._domain.detect_soft_404:
            return None
        if not await asyncio.to_thread(site.may_be_error_page, record):
            return None
        host, root = origin(record.visit.url), self._domain.root
        folders = [folder_of(root), folder_of(record.visit.url)]
        urls = (f"{host}{folder}{PROBE_NAME}" for folder in folders)
        if (url := next(filter(self._may_fetch, urls), None)) is None:
            return None
        probe = await self._fetch(url)
        if (target := probe.visit.target) and is_error_address(target) and self._may_fetch(target):
            probe = await self._fetch(target)
        return probe if probe.visit.outcome is Outcome.PAGE else None


def _has_failed(record: JournalRecord) -> bool:
    return record.visit.outcome is Outcome.FAILED


def _has_same_content(a: JournalRecord, b: JournalRecord) -> bool:
    if not (a.visit.digest and b.visit.digest) or a.visit.noindex != b.visit.noindex:
        return False
    if a.visit.digest == b.visit.digest:
        return True
    is_comparable = a.visit.outcome is b.visit.outcome is Outcome.PAGE
    return is_comparable and bool((text := a.text()).blocks) and text == b.text()


def _compared(before: Edit | None, after: Edit) -> Refreshed:
    """What an edit means for the results."""
    was_result, was_node = bool(before and before.is_result), bool(before and before.is_node)
    reason, change = after.reason, Change.GONE
    if after.is_result:
        is_same = before is not None and before.version == after.version
        change = Change.ADDED if not was_result else Change.UNCHANGED if is_same else Change.UPDATED
    elif after.outcome is Outcome.REDIRECT:
        reason, change = f"it redirects to {after.target}", Change.GONE
    elif after.outcome is Outcome.TWIN:
        reason = f"a twin of {after.target}: {reason}"
    if not (after.is_result or was_result):
        if after.target or (after.outcome is Outcome.PAGE and not after.version.noindex):
            change = Change.UNCHANGED
        elif (after.outcome is Outcome.DOCUMENT and not after.version.noindex) or (
            after.outcome is Outcome.BLOCKED and not was_node
        ):
            change = Change.REFUSED
    return Refreshed(after.url, change, reason, after.target, after.is_result)
