"""Refreshes one batch of a shard's URLs: fetches them, and decides on each one's edit."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from crawler.classification.errors import is_error_address
from crawler.classification.profiles import Verdict
from crawler.variants import is_print_view, is_sorted_view, known_variant, parameters
from crawler.visitor import Visitor
from rankworker.crawling.classifying import PROBE_NAME, without_blocks
from rankworker.crawling.journal import JournalRecord
from rankworker.edits.classifying import StoredSite
from rankworker.edits.log import Edit, EditedPage, Version
from rankworker.edits.pages import Pages
from webcore.messages.refresh import Effect, Refreshed
from webcore.plan import NOBODY, Router
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.scope import folder_of
from webcore.urls import origin, path_of

MAX_RELATIVES = 3  # pages that are fetched to see whether a new URL is their twin
MAX_TWINS = 10  # of a page that is gone, which are fetched to see whether they went with it

_ONLY_RANKED = "documents are ranked, but never fetched or searched without `documents = true`"
_SAME = "the same content"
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
        self._text_keys: dict[str, int] = {}
        self._distinct: Collection[str] = ()

    async def run(self, urls: Sequence[str], distinct: Collection[str]) -> None:
        """`distinct` have been found to be no twins of another shard's pages."""
        self._distinct = distinct
        try:
            for url in urls:
                page = self._pages.other_spelling(url) or url
                is_own = self._router.shard(url) == self._shard
                if is_own and not (self._refusal(url) or self._refusal(page)):
                    self._fetch(page)
            for url in urls:
                await self._follow(url)
            for page in [url for url, each in self.results.items() if each.outcome is Effect.GONE]:
                for twin, _ in list(islice(self._pages.twins(page), MAX_TWINS)):
                    await self._follow(twin)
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
                return Refreshed(url, Effect.UNCHANGED, f"another spelling of {other}", other)
        record = await self._through_redirect_loop(await self._fetch(url))
        if problem := self._problem(record):
            return problem
        page = await self._classify(record)
        result = _compared(self._pages.find(url), page.edit)
        is_twin = page.edit.outcome is Outcome.TWIN
        is_presumed = is_twin and self._router.shard(page.edit.target) != self._shard
        self.edits.append(page)
        self._pages.edits[url] = page.edit
        if self._site:
            self._site.note(page.edit, record)
        return replace(result, keys=self._keys(page.edit), is_presumed=is_presumed)

    def _refusal(self, url: str) -> Refreshed | None:
        """As in a crawl, no pattern shuts out a root."""
        if url in self._roots:
            return None
        if pattern := self._router.scopes.excluded(url, self._number):
            return Refreshed(url, Effect.REFUSED, f"it matches the excluded pattern {pattern}")
        if self._domain.deduplicate and (variant := known_variant(url)):
            page = variant.base or self._twin_of(url)
            change = Effect.UNCHANGED if page else Effect.REFUSED
            return Refreshed(url, change, f"{variant.kind}, which is not fetched", page)
        return None

    def _problem(self, record: JournalRecord) -> Refreshed | None:
        """The result of an answer that changes nothing."""
        visit, url = record.visit, record.visit.url
        if visit.outcome is Outcome.FAILED:
            change, reason = Effect.FAILED, visit.reason
        elif visit.outcome is Outcome.REFUSED:
            change, reason = Effect.REFUSED, visit.reason
        elif visit.outcome is Outcome.DOCUMENT and not visit.status:
            kinds = "only PDF, office and text files are searched"
            change, reason = Effect.REFUSED, kinds if self._domain.documents else _ONLY_RANKED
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
        was_distinct = url in self._pages.edits and self._pages.edits[url].is_distinct
        edit = replace(edit, is_distinct=was_distinct or url in self._distinct)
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
        if verdict and verdict.target:
            return verdict
        if known.outcome is Outcome.TWIN:
            if not self._pages.has_crawled(edit):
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
        """A page that is already a result is not taken for a copy: only a crawl decides that."""
        url, is_new = record.visit.url, not self._pages.is_node(record.visit.url)
        relatives = list(islice(self._relatives(record), MAX_RELATIVES)) if is_new else []
        fetched = [await self._fetch(other) for other in relatives]
        for other in fetched:
            was_its_page = other.visit.url == self._twin_of(url)
            if _has_same_content(record, other) or (was_its_page and _has_failed(other)):
                return Verdict(url, _SAME, other.visit.url)
            if was_its_page or other.visit.outcome is not Outcome.PAGE:
                await self._result(other.visit.url)  # it may have moved here
        if (site := self._site) is None:
            return None
        is_compared = is_new and self._domain.deduplicate
        lookalikes = await asyncio.to_thread(site.lookalikes, record) if is_compared else []
        if record.visit.outcome is Outcome.PAGE:
            verdict = await self._in_site(site, record, lookalikes, fetched)
        else:
            verdict = await self._among_documents(record, lookalikes)
        if is_compared and (verdict is None or verdict.omitted):
            return self._on_other_shard(record) or verdict
        return verdict

    async def _in_site(
        self,
        site: StoredSite,
        record: JournalRecord,
        lookalikes: Sequence[str],
        fetched: list[JournalRecord],
    ) -> Verdict | None:
        url, probe = record.visit.url, await self._probe(site, record)
        found = await asyncio.to_thread(site.judge, record, probe, lookalikes, fetched)
        verdict, self._text_keys[url] = found.verdict, found.text_key
        originals = () if self._pages.is_node(url) else filter(self._is_own_node, found.duplicates)
        # What was stored of an original is not enough: the page may have moved here from there.
        for original in list(originals)[:MAX_RELATIVES]:
            fetched.append(other := await self._fetch(original))
            found = await asyncio.to_thread(site.judge, record, probe, (), fetched)
            is_copy = original in found.duplicates and other.visit.outcome is Outcome.PAGE
            if is_copy or _has_failed(other):
                return Verdict(
                    url, verdict.reason if verdict and verdict.target else _SAME, original
                )
            await self._result(original)
        return None if verdict and verdict.target else verdict

    async def _among_documents(self, record: JournalRecord, equal: Sequence[str]) -> Verdict | None:
        for url in list(filter(self._is_own_node, equal))[:MAX_RELATIVES]:
            if _has_same_content(record, other := await self._fetch(url)) or _has_failed(other):
                return Verdict(record.visit.url, _SAME, url)
            await self._result(url)
        return None

    def _on_other_shard(self, record: JournalRecord) -> Verdict | None:
        """A presumed twin. The caller refreshes that page, and asks again if it differs."""
        url, markup = record.visit.url, record.visit.markup
        for other in (self._twin_of(url), markup.canonical if markup else ""):
            is_elsewhere = other and self._router.shard(other) not in (self._shard, NOBODY)
            if is_elsewhere and url not in self._distinct:
                return Verdict(url, _SAME, other)
        return None

    def _keys(self, edit: Edit) -> list[int]:
        """A twin that the crawl found has none while it is unchanged, or is just another view."""
        url, crawled = edit.url, self._pages.crawled(edit.url)
        is_known = crawled is not None and edit.target == crawled.target != ""
        is_view = is_print_view(url) or is_sorted_view(url)
        if crawled and is_known and (is_view or crawled.version == edit.version):
            return []
        return list(filter(None, (edit.version.digest, self._text_keys.get(url))))

    def _twin_of(self, url: str) -> str:
        known = self._pages.find(url)
        return known.target if known and known.outcome is Outcome.TWIN else ""

    def _is_own_node(self, url: str) -> bool:
        is_own = self._pages.is_node(url) and self._router.shard(url) == self._shard
        return is_own and not self._refusal(url)

    def _relatives(self, record: JournalRecord) -> Iterator[str]:
        """The pages that a URL may be a twin of, going by its address, its markup and its past."""
        visit, url = record.visit, record.visit.url
        (place, _, query), pairs = url.partition("?"), parameters(url)
        urls = list(filter(None, [self._twin_of(url)]))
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
    reason, change = after.reason, Effect.GONE
    if after.is_result:
        is_same = before is not None and before.version == after.version
        change = Effect.ADDED if not was_result else Effect.UNCHANGED if is_same else Effect.UPDATED
    elif after.outcome is Outcome.REDIRECT:
        reason, change = f"it redirects to {after.target}", Effect.GONE
    elif after.outcome is Outcome.TWIN:
        reason = f"a twin of {after.target}: {reason}"
    if not (after.is_result or was_result):
        if after.target or (after.outcome is Outcome.PAGE and not after.version.noindex):
            change = Effect.UNCHANGED
        elif (after.outcome is Outcome.DOCUMENT and not after.version.noindex) or (
            after.outcome is Outcome.BLOCKED and not was_node
        ):
            change = Effect.REFUSED
    return Refreshed(after.url, change, reason, after.target, after.is_result)
