"""The last step of a crawl: the shards agree on duplicates and on pages that are not content.

A domain's first shard classifies the whole domain, so that splitting it changes nothing. The
cluster's first shard then finds the duplicates across domains, and gives each shard its verdicts.
A duplicate's links finally move to the shard of the page that stands for it.
"""

from asyncio import to_thread
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct, msgpack
from msgspec.structs import replace

from crawler.classification.duplicates import (
    Fingerprint,
    duplicates_across_sites,
    possible_duplicates,
)
from crawler.classification.errors import is_error_address
from crawler.classification.profiles import Identity, Profile, Verdict, profile
from crawler.classification.site import classify_site
from rankworker.crawling.journal import JournalRecord
from rankworker.crawling.mailbox import Mailbox
from rankworker.crawling.visits import Visits
from webcore.interning import chunks
from webcore.plan import Router
from webcore.records import Links, Outcome, Page, Visit
from webcore.scope import folder_of
from webcore.urls import origin

# It is the same in every crawl, so that a replayed domain finds the answer in its journal.
PROBE_NAME = "quadrank-soft-404-check-7c1f9e3b"
MAX_PROBES = 20  # hosts of one domain


class _ShardPages(Struct):
    profiles: list[Profile] = []
    documents: list[Fingerprint] = []
    redirects: dict[str, str] = {}
    unfetched: dict[str, tuple[str, str]] = {}


class _SiteVerdicts(Struct):
    verdicts: list[Verdict] = []
    fingerprints: list[bytes] = []  # lists of them, packed: one shard gets those of all domains


class _ShardVerdicts(Struct):
    verdicts: list[Verdict] = []
    senders: set[int] = set()  # the shards that have duplicates of this one's pages


class _MovedLinks(Struct):
    """What a page takes over from a duplicate on another shard."""

    url: str
    links: Links
    depth: int
    in_sitemap: bool


@dataclass
class Classification:
    router: Router
    shard: int
    visits: Visits
    mailbox: Mailbox
    fetch: Callable[[str], Awaitable[JournalRecord]]

    async def run(self) -> list[Verdict]:
        """The verdicts on this shard's URLs. Every shard of the crawl must call it."""
        router, mailbox = self.router, self.mailbox
        if not any(d.deduplicate or d.detect_soft_404 for d in router.plan.domains):
            return []
        self._number = router.domain_of[self.shard]
        self._domain, siblings = router.plan.domains[self._number], router.shards_of(self._number)
        parts = [await to_thread(self._own_pages)]
        if self.shard == siblings[0]:
            parts += [await mailbox.receive(shard, _ShardPages) for shard in siblings[1:]]
            mailbox.send(0, await self._classify_site(parts))
        else:
            mailbox.send(siblings[0], parts[0])
        del parts
        if self.shard == 0:
            firsts = (router.shards_of(n)[0] for n in range(len(router.plan.domains)))
            sites = [await mailbox.receive(shard, _SiteVerdicts) for shard in firsts]
            for shard, verdicts in enumerate(await to_thread(_distribute, router, sites)):
                mailbox.send(shard, verdicts)
            del sites
        own = await mailbox.receive(0, _ShardVerdicts)
        await self._move_links(own)
        return own.verdicts

    def _own_pages(self) -> _ShardPages:
        found = _ShardPages()
        if not (self._domain.deduplicate or self._domain.detect_soft_404):
            return found
        for number, record in self.visits.records():
            visit = record.visit
            if visit.outcome is Outcome.REDIRECT:
                found.redirects[visit.url] = visit.target
            elif visit.outcome is Outcome.PAGE:
                found.profiles.append(profile(self._identity(number, visit), visit, _page(record)))
            elif visit.outcome is Outcome.DOCUMENT and visit.digest and self._domain.deduplicate:
                content = int.from_bytes(visit.digest[:8])
                found.documents.append(
                    Fingerprint(self._identity(number, visit), self._number, content)
                )
        found.unfetched = self.visits.frontier.unfetched_variants()
        return found

    def _identity(self, number: int, visit: Visit) -> Identity:
        frontier = self.visits.frontier
        return Identity(
            visit.url,
            visit.markup.canonical if visit.markup else "",
            frontier.depth(number),
            frontier.is_start(number),
            frontier.is_in_sitemap(number),
            visit.noindex,
        )

    async def _classify_site(self, parts: Sequence[_ShardPages]) -> _SiteVerdicts:
        profiles = [each for part in parts for each in part.profiles]
        redirects = {url: to for part in parts for url, to in part.redirects.items()}
        unfetched = {url: of for part in parts for url, of in part.unfetched.items()}
        probes = await self._probe(profiles) if self._domain.detect_soft_404 else []
        verdicts, fingerprints = await to_thread(
            classify_site, self._domain, self._number, profiles, probes, redirects, unfetched
        )
        fingerprints += (each for part in parts for each in part.documents)
        packed = [msgpack.encode(fingerprints[part]) for part in chunks(len(fingerprints), 1000)]
        return _SiteVerdicts(verdicts, packed)

    async def _probe(self, profiles: Sequence[Profile]) -> list[Profile]:
        """Ask each host for an address that cannot exist, beside the first page found there."""
        firsts: dict[str, str] = {}
        for _, url in sorted((each.identity.depth, each.identity.url) for each in profiles):
            firsts.setdefault(origin(url), url)
        found = []
        for site, first in list(firsts.items())[:MAX_PROBES]:
            url = site + folder_of(first).rstrip("/") + "/" + PROBE_NAME
            record = await self._fetch_in_scope(url)
            if record and record.visit.target and is_error_address(record.visit.target):
                record = await self._fetch_in_scope(record.visit.target)
            if record and record.visit.outcome is Outcome.PAGE:
                found.append(profile(Identity(record.visit.url), record.visit, _page(record)))
        return found

    async def _fetch_in_scope(self, url: str) -> JournalRecord | None:
        scopes = self.router.scopes
        is_own = scopes.owner(url) == self._number and not scopes.excluded(url, self._number)
        return await self.fetch(url) if is_own else None

    async def _move_links(self, own: _ShardVerdicts) -> None:
        frontier, outgoing = self.visits.frontier, defaultdict(list)
        for verdict in own.verdicts:
            if verdict.target and (owner := self.router.shard(verdict.target)) != self.shard:
                number = frontier.numbers[verdict.url]
                links, depth = self.visits.take_links(number), frontier.depth(number)
                listed = frontier.is_in_sitemap(number)
                outgoing[owner].append(_MovedLinks(verdict.target, links, depth, listed))
        for owner, moved in outgoing.items():
            self.mailbox.send(owner, moved)
        for sender in sorted(own.senders):
            for each in await self.mailbox.receive(sender, list[_MovedLinks]):
                self.visits.absorb(each.url, each.links, each.depth, each.in_sitemap)


def _page(record: JournalRecord) -> Page:
    return Page(record.outline()[1] or Links(), record.text())


def _distribute(router: Router, sites: Sequence[_SiteVerdicts]) -> list[_ShardVerdicts]:
    """Each shard's verdicts, in which every target is a node."""

    def fingerprints() -> Iterator[Fingerprint]:
        for packed in (each for site in sites for each in site.fingerprints):
            yield from msgpack.decode(packed, type=list[Fingerprint])

    across = duplicates_across_sites(possible_duplicates(fingerprints))
    verdicts = {each.url: each for each in (*(v for s in sites for v in s.verdicts), *across)}
    shards = [_ShardVerdicts() for _ in router.shard_names]
    for verdict in verdicts.values():
        target, owner = verdict.target, router.shard(verdict.url)
        while target in verdicts and verdicts[target].target:
            target = verdicts[target].target
        shards[owner].verdicts.append(verdict._replace(target=target))
        if target and (other := router.shard(target)) != owner:
            shards[other].senders.add(owner)
    return shards


def without_blocks(record: JournalRecord, omitted: Sequence[int]) -> JournalRecord:
    """A listing's record with only the text that is indexed, under a key of its own."""
    text, gone = record.text(), set(omitted)
    kept = [n for n in range(len(text.blocks)) if n not in gone]
    headings = set(text.headings)
    sections = {bisect_left(kept, n): fragment for n, fragment in text.sections}
    text = replace(
        text,
        blocks=[text.blocks[n] for n in kept],
        headings=[place for place, n in enumerate(kept) if n in headings],
        sections=[each for each in sections.items() if each[0] < len(kept)],
    )
    visit = replace(record.visit, url=f"own text of {record.visit.url}", markup=None)
    return JournalRecord.of(visit, Page(Links(), text))
