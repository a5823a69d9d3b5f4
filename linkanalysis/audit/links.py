"""Findings about what pages name: links, their fragments, canonical URLs and resources."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from msgspec.structs import asdict

from linkanalysis.audit.results import BrokenLink, Chain, LinkFinding
from linkanalysis.audit.seen import Mentions, SeenUrls
from linkanalysis.graph import Graph, distinct_pairs
from linkanalysis.sites import domains_of
from linkanalysis.templates import is_template
from webcore.arrays import Ints, Mask, pairs, run_starts
from webcore.chains import follow
from webcore.packing import unpack_references
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.tables import ENDLESS, NONE, OUTCOMES, Flag, redirect_problem

Found = Iterator[tuple[int, LinkFinding]]  # each with the number of its domain

_FAULTS = (Outcome.BROKEN, Outcome.FAILED)
# MediaWiki marks its links to pages that nobody has written. Those in a namespace, such as the
# talk page of each article, are the software's and not an author's.
_RED_LINK = re.compile(r"[?&]title=(?:(?!%3A)[^:&])+&.*\bredlink=1")
# A state for a script to read, or a place that every page has.
_NO_ID = re.compile(r"[!/?]|.*=|(?:top)?\Z", re.IGNORECASE)


class _Holders(NamedTuple):
    """The pages that name one target, the best first."""

    row: int
    nodes: Ints
    texts: list[str]


class LinkAudit:
    """`checked` has the outcomes of the requests that were made for the audit, by URL."""

    def __init__(self, graph: Graph, seen: SeenUrls, checked: Mapping[str, Visit]) -> None:
        assert graph.scores is not None
        self._graph, self._seen, self._scores = graph, seen, graph.scores
        self._domain_of = domains_of(graph).of_node
        self._end, self._hops = end, hops = seen.chains
        self._answers = {seen.row_of[u]: visit for u, visit in checked.items() if u in seen.row_of}
        for row in np.flatnonzero(seen.having(Outcome.EXCLUDED, Outcome.NOFOLLOW)).tolist():
            if _RED_LINK.search(url := seen.url[row]):
                self._answers[row] = Visit(url, Outcome.BROKEN, "the wiki has no such page")
        faulty, unclear = seen.having(*_FAULTS), np.zeros(len(end), np.bool_)
        for row, visit in self._answers.items():
            faulty[row] = visit.outcome in _FAULTS
            unclear[row] = visit.outcome not in (*_FAULTS, Outcome.DOCUMENT)
        self._is_dead: Mask = faulty[end] | (hops > MAX_REDIRECTS)
        self._is_unclear: Mask = unclear[end]
        self._is_outside: Mask = seen.having(Outcome.OUT_OF_SCOPE)[end]
        broken = seen.links.to(self._is_dead & ~self._is_outside & (seen.node == NONE))
        _, linking, _ = distinct_pairs(broken.targets, broken.sources, len(graph))
        self._links = graph.out_degrees + np.bincount(linking, minlength=len(graph))
        self._linking_pages = domains_of(graph).totals(self._links > 0)

    def broken_links(self, damping: float) -> Iterator[tuple[int, BrokenLink]]:
        """Each broken URL once for each domain that links to it, or has it in its sitemap."""
        seen, is_broken = self._seen, self._is_dead & ~self._is_outside
        is_listed = is_broken & seen.flagged(Flag.IN_SITEMAP) & (seen.domain != NONE)
        unlinked = set(np.flatnonzero(is_listed).tolist())
        followed = self._by_domain(seen.links.to(is_broken))
        wasted = {
            (domain, row): damping * float((self._scores[nodes] / self._links[nodes]).sum())
            for domain, (row, nodes, _) in followed
        }
        for domain, holders in self._by_domain(seen.all_links.to(is_broken)):
            row = holders.row
            if is_own := seen.domain[row] == domain:
                unlinked.discard(row)
            found = asdict(self._finding(domain, holders, *self._fault(row)))
            in_sitemap = bool(is_own and is_listed[row])
            lost = wasted.get((domain, row), 0.0)
            yield domain, BrokenLink(**found, wasted=lost, in_sitemap=in_sitemap)
        for row in unlinked:
            link = BrokenLink(seen.url[row], *self._fault(row), False, [], [], 0.0, 0.0, True)
            yield int(seen.domain[row]), link

    def broken_external(self) -> Found:
        return self._faults(self._seen.all_links.to(self._is_dead & self._is_outside))

    def unverified(self) -> Found:
        seen = self._seen
        links = seen.all_links.to(self._is_outside)
        return self._faults(Mentions.joined([links, seen.resources]).to(self._is_unclear))

    def missing_resources(self) -> Found:
        seen, is_page = self._seen, np.zeros(len(self._end), np.bool_)
        is_page[[row for row, visit in self._answers.items() if visit.file_type == "html"]] = True
        for domain, holders in self._by_domain(
            seen.resources.to(self._is_dead | is_page[self._end])
        ):
            reason, lasting = "the server sends a web page in its place", True
            if self._is_dead[holders.row]:
                reason, lasting = self._fault(holders.row)
            reason = f"{seen.resource_kinds[holders.row]}: {reason}"
            yield domain, self._finding(domain, holders, reason, lasting)

    def broken_canonicals(self) -> Found:
        seen, named = self._seen, self._seen.canonicals
        yield from self._faults(named.to(self._is_dead))
        successors = np.full(len(self._graph), NONE)
        successors[named.sources] = seen.node[named.targets]
        successors[successors == np.arange(len(successors))] = NONE
        loops = follow(successors, np.zeros(len(successors), np.int8))[1] == ENDLESS
        for domain, holders in self._by_domain(named.to((seen.node != NONE) & loops[seen.node])):
            yield domain, self._finding(domain, holders, "canonical URLs lead round in a loop")

    def redirected_links(self) -> Found:
        """Those through one redirect. More make a chain."""
        seen = self._seen
        for domain, holders in self._by_domain(seen.links.to((self._hops == 1) & ~self._is_dead)):
            row = holders.row
            reason = f"leads to {seen.url[int(seen.target[row])]} ({seen.reason[row]})"
            yield domain, self._finding(domain, holders, reason)

    def noindex_links(self) -> Found:
        seen = self._seen
        is_hidden = (
            seen.flagged(Flag.NOINDEX) & ~seen.flagged(Flag.NOT_CONTENT) & (seen.node != NONE)
        )
        for domain, holders in self._by_domain(seen.links.to(is_hidden[self._end])):
            yield domain, self._finding(domain, holders, "it is marked noindex")

    def blocked_links(self) -> Found:
        seen = self._seen
        return self._faults(seen.links.to(seen.having(Outcome.BLOCKED)[self._end]))

    def missing_fragments(self) -> Found:
        seen = self._seen
        missing = self._missing_ids()
        holders: defaultdict[tuple[int, str], dict[int, str]] = defaultdict(dict)
        for row, packed in seen.references.items() if missing else ():
            node, fragments = int(seen.node[row]), unpack_references(packed).fragments
            for url in fragments.keys() & missing.keys():
                for fragment in fragments[url].keys() & missing[url]:
                    key = int(self._domain_of[node]), f"{url}#{fragment}"
                    holders[key][node] = fragments[url][fragment]
        for (domain, url), texts in holders.items():
            nodes = sorted(texts, key=self._best_first)
            held = _Holders(NONE, np.array(nodes), [texts[node] for node in nodes])
            yield domain, self._finding(domain, held, "the page has no such place", url=url)

    def chains(self) -> Iterator[tuple[int, Chain]]:
        """Two or more redirects in a row, from each URL at which a visitor can enter them."""
        seen, end, hops = self._seen, self._end, self._hops
        long = (hops >= 2) & (seen.domain != NONE)
        links = seen.links.to(long)
        linked = {each.row: each for each in self._holders(links, np.zeros_like(links.sources))}
        is_entrance = np.ones(len(long), np.bool_)
        is_entrance[seen.target[seen.target != NONE]] = False
        is_entrance[list(linked)] = True
        for row in np.flatnonzero(long & is_entrance).tolist():
            path = [row]
            while seen.outcome[path[-1]] == seen.outcome[row] and len(path) <= MAX_REDIRECTS:
                path.append(int(seen.target[path[-1]]))
                if path[-1] in path[:-1]:
                    break
            ends = redirect_problem(int(hops[row])) or OUTCOMES[seen.outcome[end[row]]].value
            _, nodes, texts = linked.get(row) or (row, np.zeros(0, np.int32), [])
            urls = [seen.url[step] for step in path]
            yield int(seen.domain[row]), Chain(urls, ends, len(nodes), self._names(nodes), texts)

    def _missing_ids(self) -> dict[str, set[str]]:
        """By URL as written, the fragments of links to it that name nothing on its page."""
        seen = self._seen
        wanted: defaultdict[str, set[str]] = defaultdict(set)
        for packed in seen.references.values():
            for url, fragments in unpack_references(packed).fragments.items():
                wanted[url].update(fragments)
        missing, is_shell = {}, seen.flagged(Flag.NEEDS_SCRIPTS)
        # A copy that was merged by its text has a reason, and may have other ids than its page.
        is_copy = seen.having(Outcome.TWIN) & (np.diff(seen.reason.starts) > 0)
        is_unsure = is_shell[self._end] | (follow(seen.target, is_copy.astype(np.int8))[1] > 0)
        for url, names in wanted.items():
            row = seen.row_of.get(url, NONE)
            if (
                row != NONE
                and not is_unsure[row]
                and (page := int(self._end[row])) in seen.references
            ):
                ids = set(unpack_references(seen.references[page]).ids)
                if absent := {name for name in names - ids if _is_missing(name, ids)}:
                    missing[url] = absent
        return missing

    def _fault(self, row: int) -> tuple[str, bool]:
        """What is wrong with a URL, and whether that will last."""
        seen, last, hops = self._seen, int(self._end[row]), int(self._hops[row])
        if hops > MAX_REDIRECTS:
            return redirect_problem(hops), True
        reason, outcome = seen.reason[last], OUTCOMES[seen.outcome[last]]
        if answer := self._answers.get(last):
            reason, outcome = answer.reason, answer.outcome
        detour = f"redirects to {seen.url[last]}: " if hops else ""
        return detour + reason, outcome is not Outcome.FAILED

    def _faults(self, mentions: Mentions) -> Found:
        for domain, holders in self._by_domain(mentions):
            yield domain, self._finding(domain, holders, *self._fault(holders.row))

    def _finding(
        self, domain: int, holders: _Holders, reason: str, lasting: bool = True, url: str = ""
    ) -> LinkFinding:
        row, nodes, texts = holders
        return LinkFinding(
            url=url or self._seen.url[row],
            reason=reason,
            lasting=lasting,
            template=bool(is_template(len(nodes), self._linking_pages[domain])),
            pages=self._names(nodes),
            texts=texts,
            exposure=float(self._scores[nodes].sum()),
        )

    def _by_domain(self, mentions: Mentions) -> Iterator[tuple[int, _Holders]]:
        for holders in self._holders(mentions, self._domain_of[mentions.sources]):
            yield int(self._domain_of[holders.nodes[0]]), holders

    def _holders(self, mentions: Mentions, parts: Ints) -> Iterator[_Holders]:
        """By target, and by the part that each mention is in. A page's first text stands."""
        keys = pairs(mentions.targets, parts)
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys[order]).tolist() if len(keys) else []
        for start, end in pairwise(starts):
            own, texts = order[start:end], dict[int, str]()
            written = self._seen.texts.texts(mentions.texts[own])
            for node, text in zip(mentions.sources[own].tolist(), written, strict=True):
                texts[node] = texts.get(node) or text
            nodes = sorted(texts, key=self._best_first)
            yield _Holders(
                int(mentions.targets[own[0]]), np.array(nodes), [texts[n] for n in nodes]
            )

    def _best_first(self, node: int) -> tuple[float, str]:
        return -self._scores.item(node), self._graph.names[node]

    def _names(self, nodes: Ints) -> list[str]:
        return [self._graph.names[node] for node in nodes.tolist()]


def _is_missing(fragment: str, ids: set[str]) -> bool:
    name = fragment.strip().partition(":~:")[0]  # what follows is text for the browser to find
    return not (_NO_ID.match(name) or name in ids or unquote(name) in ids)
