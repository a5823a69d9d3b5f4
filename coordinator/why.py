"""Why a URL is, or is not, in the results."""

from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from coordinator.reading import SnapshotReader
from webcore.changes import Removal, removals_in
from webcore.messages.graph import Node, UrlRecord
from webcore.patterns import HiddenPatterns, spelling_key
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.scope import Scopes
from webcore.settings import Settings
from webcore.tables import NONE
from webcore.urls import typed_url

NEVER_LINKED = "never-linked"
_PROVISIONAL = (
    "added by a refresh, so its score is provisional; a ranking scores it if a page links to it"
)
_IN_LINKS_SHOWN = 5
_MAX_PAGINATION = 200  # pages that are looked at to trace a path through `rel=next` links
_PAGINATION_LINKS = 20
_VERDICTS = {
    "page": "Ranked, but not in the results",
    "document": "A document",
    "broken": "Broken",
    "failed": "Failed",
    "blocked": "Blocked",
    "refused": "Refused",
    "too-deep": "Too deep",
    "out-of-scope": "Out of scope",
    "excluded": "Excluded",
    "nofollow": "Not followed",
    "trap": "Cut as a trap",
    "capped": "Cut by the page cap",
    "unvisited": "Not visited",
    "never-linked": "Never linked",
}


class InLink(Struct, frozen=True):
    url: str
    score: float
    passes: float  # the share of its score that this link carries, before damping


class Explanation(Struct, frozen=True):
    url: str
    snapshot: int
    outcome: str
    reason: str = ""
    indexed: bool = False  # whether a search can return this very URL
    target: str | None = None  # of a redirect or a twin
    leads_to: "Explanation | None" = None  # where that finally ends
    title: str | None = None
    domain: str | None = None
    score: float | None = None
    rank: int | None = None
    depth: int | None = None
    path: list[str] = []  # the clicks from a root
    in_degree: int = 0
    in_links: list[InLink] = []
    refreshed: str | None = None  # when a refresh found this, if it was after the crawl
    provisional: bool = False  # the score is a stand-in until the next ranking
    removed: Removal | None = None

    @property
    def verdict(self) -> str:
        if self.indexed:
            return "Indexed"
        if self.outcome == "redirect":
            return f"A redirect to {self.target}"
        if self.outcome == "twin":
            return f"A twin of {self.target}, which stands for both"
        return _VERDICTS[self.outcome]


async def explain_typed(reader: SnapshotReader, settings: Settings, typed: str) -> Explanation:
    """An edge list's names are kept as they are, so `typed` need not be a URL."""
    is_name = reader.manifest.corpus.source == "import" and (await reader.lookup(typed)).outcome
    found = await explain(reader, settings, typed if is_name else typed_url(typed))
    return _with_removals(found, removals_in(reader.changes))


def _with_removals(found: Explanation, removals: dict[int, Removal]) -> Explanation:
    found = replace(found, leads_to=found.leads_to and _with_removals(found.leads_to, removals))
    if removal := removals.get(spelling_key(found.url)):
        said = f"removed by {removal.by} at {removal.time}"
        reason = "; ".join(filter(None, (said, found.reason)))
        return replace(found, reason=reason, indexed=False, removed=removal)
    return found


async def explain(reader: SnapshotReader, settings: Settings, url: str) -> Explanation:
    record = await reader.lookup(url)
    if not record.outcome:
        return await _unseen(reader, settings, url)
    depth = None if record.depth == NONE else record.depth
    found = Explanation(url, reader.manifest.number, record.outcome, record.reason, depth=depth)
    found = replace(found, refreshed=record.refreshed or None, provisional=record.is_unranked)
    if record.target:
        end = await _end_of(reader, record)
        leads_to = await explain(reader, settings, end) if end else None
        return replace(found, target=record.target, leads_to=leads_to)
    if node := record.node:
        domain = reader.manifest.corpus.domains[node.domain].name
        reads_documents = any(d.documents for d in settings.domains if d.name == domain)
        problem = _why_unsearchable(node, settings, reads_documents)
        kept = f"its last good version stands in: {record.reason}" if record.kept else record.reason
        kept = "" if node.document and not (record.kept or reads_documents) else kept
        is_indexed = not (problem or node.not_content)
        unranked = _PROVISIONAL if record.is_unranked and is_indexed else ""
        found = replace(
            found,
            reason="; ".join(filter(None, (problem, kept, unranked))),
            indexed=is_indexed,
            title=node.title,
            domain=domain,
            score=None if record.is_unranked and not node.score else node.score,
            rank=None if record.is_unranked else await reader.rank_of(node),
        )
    sources = await reader.sources(
        url if record.is_unranked else record.node or url, _IN_LINKS_SHOWN
    )
    return replace(
        found,
        path=[*await _clicks_to(reader, depth, sources.shallowest), url],
        in_degree=sources.count,
        in_links=[
            InLink(n.url, n.score, n.score / max(n.out_degree, 1)) for n in sources.strongest
        ],
    )


def _why_unsearchable(node: Node, settings: Settings, reads_documents: bool) -> str:
    if node.document and not node.has_text:
        if reads_documents:
            return "only PDF, office and text files that the crawl reaches are searched"
        return "documents are ranked, but never fetched or searched"
    if not node.has_text:
        return "the imported files hold no text of it to search"
    if node.noindex:
        return "noindex: the page asks to stay out of search results"
    pattern = HiddenPatterns(settings.search.hidden).match(node.url)
    return f"hidden by the config's pattern {pattern}" if pattern else ""


async def _end_of(reader: SnapshotReader, record: UrlRecord) -> str | None:
    for _ in range(MAX_REDIRECTS + 1):
        url, record = record.target, await reader.lookup(record.target)
        if not record.target:
            return url
    return None


async def _clicks_to(reader: SnapshotReader, depth: int | None, parent: Node | None) -> list[str]:
    """The shortest path to `parent`, from a root or from a page that a sitemap lists."""
    clicks: list[str] = []
    while parent and depth and 0 <= parent.depth <= depth:
        if parent.depth == depth:
            if not (chain := await _pagination_to(reader, parent)):
                break
            clicks[:0], parent = [node.url for node in chain[1:]], chain[0]
        clicks.insert(0, parent.url)
        depth, parent = parent.depth, (await reader.sources(parent, 0)).shallowest
    return clicks


async def _pagination_to(reader: SnapshotReader, last: Node) -> list[Node]:
    """The links of one depth that lead to `last`, from a page that a shallower one links to."""
    chains, seen = [[last]], {last.url}
    for chain in islice(chains, _MAX_PAGINATION):  # grows while it is read: breadth first
        sources = await reader.sources(chain[0], _PAGINATION_LINKS)
        if sources.shallowest and sources.shallowest.depth < last.depth:
            return chain
        peers = [n for n in sources.strongest if n.depth == last.depth and n.url not in seen]
        seen.update(node.url for node in peers)
        chains += ([node, *chain] for node in peers)
    return []


async def _unseen(reader: SnapshotReader, settings: Settings, url: str) -> Explanation:
    number, corpus = reader.manifest.number, reader.manifest.corpus
    for other in _other_spellings(url):
        if (await reader.lookup(other)).outcome:
            reason = "no crawled page links to this spelling, but one links to another"
            leads_to = await explain(reader, settings, other)
            return Explanation(url, number, NEVER_LINKED, reason, leads_to=leads_to)
    if corpus.source == "crawl" and settings.domains:
        scopes = Scopes(
            settings.domains, {d.name: d.moved_to for d in corpus.domains if d.moved_to}
        )
        if (owner := scopes.owner(url)) is None:
            return Explanation(url, number, Outcome.OUT_OF_SCOPE, "outside every domain's scope")
        if pattern := scopes.excluded(url, owner):
            reason = f"matches the excluded pattern {pattern}"
            return Explanation(url, number, Outcome.EXCLUDED, reason)
    return Explanation(url, number, NEVER_LINKED, "no crawled page links to it")


def _other_spellings(url: str) -> list[str]:
    bare = url.partition("://")[2].removeprefix("www.")
    endings = [bare] if "?" in bare else [bare, bare[:-1] if bare.endswith("/") else f"{bare}/"]
    starts = ("https://", "https://www.", "http://", "http://www.")
    return [start + ending for ending in endings for start in starts if start + ending != url]
