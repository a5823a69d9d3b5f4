"""Duplicate detection. It takes equal own text: a URL or `rel=canonical` never suffices."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
from msgspec import Struct

from crawler.classification.profiles import MIN_TEMPLATE_PAGES, Identity, SitePage, Verdict, key_of
from crawler.classification.wording import PRINT_WORDS, title_parts
from crawler.variants import is_print_view, is_sorted_view, loose_key
from webcore.arrays import is_repeated
from webcore.records import MAX_REDIRECTS, Role
from webcore.urls import document_key, host_key, is_document, naming_order, path_of, twin_key

MIN_WORDS = 12  # of own text, for pages whose URLs have nothing to do with each other

_PARAGRAPH_WORDS = 8
_MAX_CANDIDATES = 20  # for the original of one print view
_BY_NUMBER = re.compile(r"/(?:node|index\.php|content|p|id)/\d+/?$")
_SET_ASIDE = re.compile(
    r"[/._-](?:old|bak|backup|copy|mirror|test|tmp|temp|draft|dev|staging|amp)\d*(?![a-z])", re.I
)
_NUMBER = re.compile(r"\d{1,9}")
_WORD = re.compile(r"\w+")


class Fingerprint(Struct, frozen=True, array_like=True, gc=False):
    """A page or a document, as far as other domains need to know it."""

    identity: Identity
    domain: int
    text: int  # a hash of a page's own text, or of a document's bytes
    title: int | None = None  # a hash; None for a document


class _Groups:
    """Disjoint sets of URLs."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def join(self, a: str, b: str) -> None:
        if a != b:
            self._parents[self._find(a)] = self._find(b)

    def join_equal(self, keyed: Iterable[tuple[Hashable, str]]) -> None:
        first: dict[Hashable, str] = {}
        for key, url in keyed:
            self.join(url, first.setdefault(key, url))

    def _find(self, url: str) -> str:
        parents = self._parents
        while (parent := parents.setdefault(url, url)) != url:
            parents[url] = parents[parent]
            url = parents[url]
        return url

    def verdicts(
        self, identities: Mapping[str, Identity], canonicals: Mapping[str, str]
    ) -> Iterator[Verdict]:
        members = defaultdict(list)
        for url in list(self._parents):
            members[self._find(url)].append(url)
        for urls in members.values():
            named = {canonicals[url] for url in urls if url in canonicals}
            # Of a chain of canonical URLs only the end counts, and of a loop nothing does.
            ends = {url for url in named if canonicals.get(url, url) == url}
            best = min(urls, key=lambda url: _preference(identities[url], url in ends))
            for url in urls:
                if url != best:
                    yield Verdict(url, _reason(url, best, canonicals.get(url) == best), best)


def _reason(url: str, best: str, names_it: bool) -> str:
    if is_document(url) and is_document(best):
        return "the same content"
    if names_it:
        return "it has the same text, and names that page as canonical"
    if is_print_view(url) and not is_print_view(best):
        return "a print view of the same text"
    if loose_key(url) == loose_key(best):
        return "the same text, under another spelling of its address"
    if twin_key(url) == twin_key(best):
        return "its query makes no difference to its text"
    return "the same content" + " on another site" * (host_key(url) != host_key(best))


def _preference(page: Identity, is_canonical: bool) -> tuple[object, ...]:
    """The sort key that puts first the URL that a person would pick."""
    url, path = page.url, path_of(page.url)
    return (
        not page.is_root,
        page.noindex,
        is_print_view(url) or is_sorted_view(url),
        not is_canonical,
        "?" in url or bool(_BY_NUMBER.search(path)),
        bool(_SET_ASIDE.search(url)),
        not url.startswith("https"),
        not page.in_sitemap,
        "//" in path or (twin_key(url).endswith("/") and not path.endswith("/")),
        page.depth,
        path != path.lower(),
        len(url),
        [-int(number) for number in _NUMBER.findall(path)],  # the latest version or year
        url,
    )


def duplicates_in_site(pages: Sequence[SitePage], redirects: Mapping[str, str]) -> list[Verdict]:
    """`pages` are in URL order."""
    by_url, groups = {page.url: page for page in pages}, _Groups()
    identities = {page.url: page.identity for page in pages}
    canonicals = _canonicals(identities, redirects)
    loose = {page.url: loose_key(page.url) for page in pages}
    # Pages without text may be anything: frames, images, or the shell of an application.
    worded = [p for p in pages if p.own_words and not p.is_placeholder]

    for view, original in _print_views(worded, loose):
        groups.join(view.url, original.url)
    for page in worded:
        other = by_url.get(canonicals.get(page.url, ""), page)
        if other is not page and _titles_agree(page, other) and _same_text(page, other):
            groups.join(page.url, other.url)
    # The less two URLs have in common, the more evidence it takes.
    groups.join_equal(((loose[p.url], p.profile.digest), p.url) for p in pages)
    groups.join_equal(((twin_key(p.url), p.profile.digest), p.url) for p in pages)
    groups.join_equal(((loose[p.url], p.title, _content_key(p)), p.url) for p in worded)
    groups.join_equal(((twin_key(p.url), p.title, p.own_key), p.url) for p in worded)
    groups.join_equal((p.profile.digest, p.url) for p in worded)
    groups.join_equal(((p.title, p.own_key), p.url) for p in worded if p.own_words >= MIN_WORDS)
    return list(groups.verdicts(identities, canonicals))


def fingerprint(page: SitePage, domain: int) -> Fingerprint | None:
    if page.own_words < MIN_WORDS or page.is_placeholder:
        return None
    return Fingerprint(page.identity, domain, page.own_key, key_of(page.title))


def possible_duplicates(read: Callable[[], Iterable[Fingerprint]]) -> list[Fingerprint]:
    """All that `duplicates_across_sites` needs of those that each call of `read` gives.

    They are the few whose text is repeated, and the pages that those name as canonical.
    """
    is_shared = is_repeated(np.fromiter((each.text for each in read()), np.uint64))
    if not is_shared.any():
        return []
    named = {document_key(each.identity.canonical) for each in compress(read(), is_shared.data)}
    return [
        each
        for each, has_copy in zip(read(), is_shared.data, strict=True)
        if has_copy or document_key(each.identity.url) in named
    ]


def duplicates_across_sites(fingerprints: Sequence[Fingerprint]) -> list[Verdict]:
    """Equal documents anywhere, and pages that another domain has too. Every root stays."""
    ordered = sorted(fingerprints, key=lambda each: each.identity.url)
    by_url = {each.identity.url: each for each in ordered if not each.identity.is_root}
    identities = {url: each.identity for url, each in by_url.items()}
    canonicals, groups = _canonicals(identities, {}), _Groups()
    for url, target in canonicals.items():
        page, other = by_url[url], by_url[target]
        if page.domain != other.domain and page.text == other.text:
            groups.join(url, target)
    groups.join_equal(((each.title, each.text), url) for url, each in by_url.items())
    return list(groups.verdicts(identities, canonicals))


def _canonicals(pages: Mapping[str, Identity], redirects: Mapping[str, str]) -> dict[str, str]:
    """The page that each page's canonical URL leads to, if to any."""
    spellings = {document_key(url): url for url in sorted(pages, key=naming_order, reverse=True)}
    found = {}
    for url, page in pages.items():
        target = page.canonical
        for _ in range(MAX_REDIRECTS):
            if target not in redirects:
                break
            target = redirects[target]
        if end := (target if target in pages else spellings.get(document_key(target))):
            found[url] = end
    return found


def _content_key(page: SitePage) -> int:
    """A hash that ignores sidebars, which may rotate, and the order of a listing's items."""
    content = [n for n in page.own if page.roles[n] != Role.MARGIN]
    if page.count_words(content) * 2 < page.own_words:
        content = page.own
    return page.key_of_blocks(sorted(map(page.keys.__getitem__, content)))


def _titles_agree(a: SitePage, b: SitePage) -> bool:
    """One may add words to the other, such as the site's name."""
    ours, theirs = ({*_WORD.findall(PRINT_WORDS.sub("", p.title).casefold())} for p in (a, b))
    return ours <= theirs or theirs <= ours


def _same_text(a: SitePage, b: SitePage) -> bool:
    """Each has all of the other's own blocks, in one order, whatever its markup calls them."""
    if a.own_key == b.own_key:
        return True
    own = {page.keys[n] for page in (a, b) for n in page.own}
    ours, theirs = (
        [key for key, role in zip(p.keys, p.roles, strict=True) if key in own and role < Role.MENU]
        for p in (a, b)
    )
    return ours == theirs and a.own_words >= MIN_WORDS


def _print_views(
    pages: Sequence[SitePage], loose: Mapping[str, str]
) -> Iterator[tuple[SitePage, SitePage]]:
    """Each print view with its original, which has all of its text and may have a little more."""
    views = {page.url: page for page in pages if is_print_view(page.url)}
    counts = Counter(key for view in views.values() for key in set(view.keys))
    least = max(MIN_TEMPLATE_PAGES, len(views) / 2)
    template = {key for key, count in counts.items() if count >= least}  # of the print views
    longest = {
        url: v.keys[max(v.distinct, key=lambda n: (v.keys[n] not in template, v.words[n]))]
        for url, v in views.items()
    }
    wanted, containing = set(longest.values()), defaultdict(list)
    for page in pages if views else ():
        if page.url not in views:
            for key in wanted.intersection(page.keys):
                containing[key].append(page)
    for url, view in views.items():
        related = [page for page in containing[longest[url]] if loose[page.url] == loose[url]]
        others = containing[longest[url]] if view.own_words >= MIN_WORDS else []
        for page in (*related, *others[:_MAX_CANDIDATES]):
            is_named = loose[page.url] == loose[url] or _titles_agree(view, page)
            if is_named and _is_print_view_of(view, page, template):
                yield view, page
                break


def _is_print_view_of(view: SitePage, page: SitePage, template: set[int]) -> bool:
    shown = set(view.keys)
    available = {*page.keys, *page.names, *map(key_of, title_parts(page.title)), *template}
    prose = [n for n in page.distinct if page.words[n] >= _PARAGRAPH_WORDS]
    printed = page.count_words(n for n in prose if page.keys[n] in shown)
    has_all = all(view.keys[n] in available for n in view.distinct)
    return has_all and 2 * printed >= page.count_words(prose)
