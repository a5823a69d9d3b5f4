"""A page reduced to hashes of its blocks, and its own text: what is left without the template."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

import numpy as np
from msgspec import Struct

from crawler.classification.wording import COUNTER, PRINT_CONTROL, Says, says, title_parts
from crawler.variants import is_print_view
from webcore.arrays import Array
from webcore.records import Hint, Markup, Page, Role, Visit
from webcore.urls import origin, path_of

MIN_TEMPLATE_PAGES = 3
# The share of a site's pages that must hold a block for it to be template.
TEMPLATE_SHARE = {Role.CONTENT: 0.5, Role.LINK: 0.2, Role.MARGIN: 0.0}

_OPENING = 40  # characters by which an excerpt is recognised
_READ_FOR_WORDING = 1000  # characters
_SHORT_BLOCK = 200  # characters
_FEW_WORDS = 15
_PLACEHOLDER_WORDS = 50
_DATE_WORDS = 5
_DIGIT = re.compile(r"\d")


class Identity(Struct, frozen=True, array_like=True, gc=False):
    """What decides which of several duplicates stands for them all."""

    url: str
    canonical: str = ""
    depth: int = 0
    is_root: bool = False
    in_sitemap: bool = False
    noindex: bool = False


class Profile(Struct, frozen=True, array_like=True, gc=False):
    """One page, small enough to send to another shard. The arrays have an item for each block."""

    identity: Identity
    title: str
    digest: bytes  # of the body
    hints: int
    says: int
    keys: bytes  # uint64
    openings: bytes  # uint32: a hash of the block's first characters
    words: bytes  # uint8, saturating
    roles: bytes
    headings: list[int]
    labels: dict[int, int]  # by position, the key of a link's text that shares a block with a date
    unseen: int  # a hash of the descriptions, such as the images' `alt`
    anonymous: list[int]  # hashes of the content without the page's own address


def key_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _measure(block: str) -> tuple[int, int, int, bool]:
    """Its key, its opening's key, its words, and whether it is a counter."""
    words = block.count(" ") + 1
    if block[0] >= "\u0e00" and block[0].isalpha():
        words = max(words, len(block) // 3)  # such scripts are written without spaces
    is_counter = len(block) < _SHORT_BLOCK and bool(COUNTER.search(block))
    opening = crc32(block[:_OPENING].encode(errors="replace"))
    return key_of(block), opening, min(words, 255), is_counter


_measure_short = lru_cache(maxsize=5000)(_measure)  # most are template, and come again at once


def profile(identity: Identity, visit: Visit, page: Page) -> Profile:
    text = page.text
    markup, blocks = visit.markup or Markup(), text.blocks
    roles = bytearray(markup.roles if len(markup.roles) == len(blocks) else len(blocks))
    measures = [(_measure_short if len(b) < _SHORT_BLOCK else _measure)(b) for b in blocks]
    keys, openings, words, counters = zip(*measures, strict=True) if blocks else ((), (), (), ())
    is_print = is_print_view(identity.url)
    for n, block in enumerate(blocks):
        if counters[n] or (is_print and len(block) < _SHORT_BLOCK and PRINT_CONTROL.search(block)):
            roles[n] = Role.CONTROL
    content = [block for block, role in zip(blocks, roles, strict=True) if role <= Role.LINK]
    headings = [blocks[n] for n in text.headings if roles[n] == Role.CONTENT][:2]
    prose = [block for block, role in zip(blocks, roles, strict=True) if role == Role.CONTENT]
    opening = " ".join(prose[:50])[:_READ_FOR_WORDING]
    wording = says(text.title, headings or prose[:1], opening)
    return Profile(
        identity,
        text.title,
        visit.digest,
        markup.hints,
        (wording | Says.LOADING if visit.needs_scripts else wording).value,
        array("Q", keys).tobytes(),
        array("I", openings).tobytes(),
        bytes(words),
        bytes(roles),
        text.headings,
        dict(_labels(blocks, roles, set(page.links.anchors))),
        key_of("\n".join(text.descriptions)),
        _anonymous_keys(identity.url, "\n".join([text.title, *content])) if content else [],
    )


def _labels(blocks: list[str], roles: bytearray, anchors: set[str]) -> Iterator[tuple[int, int]]:
    for n, block in enumerate(blocks):
        if roles[n] == Role.CONTENT and len(block) < _SHORT_BLOCK and _DIGIT.search(block):
            words = block.split(" ")
            cuts = range(1, min(_DATE_WORDS + 1, len(words) - 1))
            parts = (" ".join(part) for cut in cuts for part in (words[cut:], words[:-cut]))
            if label := next((p for part in parts if (p := part.strip(",:")) in anchors), ""):
                yield n, key_of(label)


def _anonymous_keys(url: str, text: str) -> list[int]:
    """An error page may repeat the URL that was asked for, or only its last part."""
    target, path = url[len(origin(url)) :], path_of(url)
    name = path.rstrip("/").rpartition("/")[2]
    keys = set()
    for echoes in ((url, target, path), (path[1:], name)):
        for echo in echoes:
            if len(echo) > 1:
                text = text.replace(echo, "").replace(unquote(echo), "")
        keys.add(key_of(text))
    return sorted(keys)


class Verdict(NamedTuple):
    """With none of the optional fields, the page is ranked but is no search result."""

    url: str
    reason: str
    target: str = ""  # the page that stands for this duplicate
    is_broken: bool = False
    omitted: tuple[int, ...] = ()  # it is a result, but these blocks are not indexed


class SitePage:
    """A profile, seen against the template of its site."""

    __slots__ = (
        "_quotable",
        "distinct",
        "headline",
        "hints",
        "identity",
        "own_key",
        "own_words",
        "profile",
        "roles",
        "says",
        "template",
        "title",
        "url",
        "words",
    )

    def __init__(self, profile: Profile, template: "Template") -> None:
        self.profile, self.template = profile, template
        self.identity, self.url, self.title = profile.identity, profile.identity.url, profile.title
        self.hints, self.says = Hint(profile.hints), Says(profile.says)
        self.roles, self.words = profile.roles, profile.words
        self.distinct = array("i", template.distinct_blocks(self.keys, self.roles))
        self.own_words = self.count_words(self.distinct)
        self.own_key = self.key_of_blocks(map(self.keys.__getitem__, self.own))
        distinct = set(self.distinct)
        headings = (n for n in profile.headings if n in distinct and self.roles[n] != Role.LINK)
        self.headline = next(headings, None)  # the position of its first heading that is no link
        self._quotable: bytes | None = None

    @property
    def keys(self) -> Sequence[int]:
        return memoryview(self.profile.keys).cast("Q")  # kept, it would be 300 bytes a page

    @property
    def openings(self) -> Sequence[int]:
        return memoryview(self.profile.openings).cast("I")

    def count_words(self, positions: Iterable[int]) -> int:
        return sum(map(self.words.__getitem__, positions))

    @property
    def is_placeholder(self) -> bool:
        """Whether its text only stands in for what a script will show."""
        return Says.LOADING in self.says and self.own_words < _PLACEHOLDER_WORDS

    @property
    def own(self) -> list[int]:
        """The positions of its own text, which includes a common block, such as "Yes", amid it."""
        distinct = set(self.distinct)
        inner = [n for n in self.distinct if self.roles[n] == Role.CONTENT]
        if inner:
            distinct.update(n for n in range(inner[0], inner[-1]) if self.roles[n] == Role.CONTENT)
        return sorted(distinct)

    def key_of_blocks(self, keys: Iterable[int]) -> int:
        """With next to no text, it is the images that tell pages apart."""
        unseen = [self.profile.unseen] * (self.own_words < _FEW_WORDS)
        return int.from_bytes(blake2b(array("Q", [*keys, *unseen]), digest_size=8).digest())

    def has_opening(self, opening: int) -> bool:
        """Whether one of its own blocks begins like that."""
        if self._quotable is None:
            quotable = (n for n in self.distinct if self.words[n] > 1)
            self._quotable = array("I", map(self.openings.__getitem__, quotable)).tobytes()
        return array("I", [opening]).tobytes() in self._quotable

    @property
    def names(self) -> set[int]:
        """The keys of the texts by which a listing would link to it."""
        parts = title_parts(self.title)
        texts = {self.title, parts[0], self.title.removesuffix(parts[-1]).rstrip()[:-1].rstrip()}
        headline = [] if self.headline is None else [self.keys[self.headline]]
        return {*map(key_of, filter(None, texts)), *headline}


class Template:
    """The blocks that a site repeats. Duplicates count once, so that their text stays their own."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        groups: dict[tuple[str, int], list[Profile]] = {}
        for each in profiles:
            prose = [n for n, role in enumerate(each.roles) if role == Role.CONTENT]
            # The title alone will not do, since some sites have one for all pages.
            first = next((n for n in each.headings if each.roles[n] == Role.CONTENT), None)
            mark = max(prose, key=each.words.__getitem__, default=None) if first is None else first
            key = 0 if mark is None else memoryview(each.keys).cast("Q")[mark]
            groups.setdefault((each.title, key), []).append(each)
        keys = array("Q")
        for group in groups.values():
            keys.extend({k for each in group for k in memoryview(each.keys).cast("Q")})
        # Rarer blocks, which are nearly all, count as on no page.
        self.pages_with = _frequent(np.frombuffer(keys, np.uint64), MIN_TEMPLATE_PAGES)
        self._most = [
            max(MIN_TEMPLATE_PAGES - 1, TEMPLATE_SHARE[role] * len(groups))
            if role in TEMPLATE_SHARE
            else -1
            for role in Role
        ]

    def distinct_blocks(self, keys: Sequence[int], roles: bytes) -> list[int]:
        counts, most = self.pages_with, self._most
        return [n for n, key in enumerate(keys) if counts.get(key, 0) <= most[roles[n]]]


def _frequent(keys: Array, least: int) -> Counter[int]:
    """The counts of the keys that occur at least so often. It sorts `keys`."""
    keys.sort()
    later = keys[least - 1 :]
    frequent = np.unique(later[later == keys[: len(later)]])
    counts = np.searchsorted(keys, frequent, "right") - np.searchsorted(keys, frequent)
    return Counter(dict(zip(frequent.tolist(), counts.tolist(), strict=True)))
