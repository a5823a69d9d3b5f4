"""The query parser: from the text as typed to the tree that shards evaluate."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from webcore.catalog import DomainNames
from webcore.query.phrases import WordSequence, code_spellings, phrase_of, word_sequence
from webcore.query.syntax import Token, lex
from webcore.query.tree import AllOf, AnyOf, Clause, Query, Sites, address_key
from webcore.terms.labels import label_keys
from webcore.terms.tokeniser import is_letter

Synonyms = tuple[tuple[str, ...], ...]

EVERY_PAGE = AllOf(())

_NO_DOMAINS = DomainNames(())
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)+")


class ParsedQuery(NamedTuple):
    query: Query
    ignored: list[str]  # stop words

    @property
    def is_empty(self) -> bool:
        """A `site:` alone lists the site; stop words and exclusions alone find nothing."""
        return self.query.required == EVERY_PAGE and (not self.query.within or bool(self.ignored))


def parse(
    text: str, stop: frozenset[str], synonyms: Synonyms = (), domains: DomainNames = _NO_DOMAINS
) -> ParsedQuery:
    """Parses a query. `domains` are the names that `site:` may use."""
    items = lex(text)
    reader = _TreeBuilder(stop, _synonym_table(synonyms))
    clauses = clauses_of(items)
    wanted = reader.all_of(clauses)
    searched = [item for item in items if item.kind in ("word", "phrase")]
    unwanted = [reader.literal(item) for item in searched if item.negated]
    typed = " ".join(item.text for item in searched if not item.negated)
    sequence = word_sequence(typed)
    in_a_row = "*" not in typed and all(len(clause) == 1 for clause in clauses)
    parts = (word for each in sequence.compounds() if each.joiners for word in each.words)
    query = Query(
        wanted or EVERY_PAGE,
        tuple(node for node in unwanted if node),
        sites_of(items, False, domains),
        sites_of(items, True, domains),
        phrase_of(sequence, stop) if in_a_row else None,
        label_keys(typed, stop),
        compound_parts=tuple(
            dict.fromkeys(word for word in parts if word not in stop and is_letter(word))
        ),
    )
    return ParsedQuery(query, list(dict.fromkeys(reader.ignored)))


def exclusion(token: Token, stop: frozenset[str]) -> Clause | None:
    """What a page must not have, for `-word`. None for a stop word."""
    return _TreeBuilder(stop, {}).literal(token)


def clauses_of(items: list[Token]) -> list[list[Token]]:
    """A page must match one item of each. `OR` binds its two neighbours, if it has them."""
    clauses: list[list[Token]] = []
    after_wanted = joining = False
    for item in items:
        if item.kind == "or":
            joining = after_wanted
            continue
        after_wanted = item.kind != "site" and not item.negated
        if after_wanted and joining:
            clauses[-1].append(item)
        elif after_wanted:
            clauses.append([item])
        joining = False
    return clauses


def sites_of(items: list[Token], negated: bool, domains: DomainNames) -> Sites | None:
    named = [item.text for item in items if item.kind == "site" and item.negated == negated]
    if not named:
        return None
    numbers = {text: n for text in named if (n := domains.find(text)) is not None}

    def is_only_a_name(text: str) -> bool:
        """A domain that is named after its host does not take in that host's subdomains."""
        return text in numbers and not _HOST_NAME.fullmatch(text)

    return Sites(
        tuple(numbers.values()),
        tuple(address_key(text) for text in named if not is_only_a_name(text)),
    )


@lru_cache(maxsize=2)
def _synonym_table(synonyms: Synonyms) -> dict[str, list[WordSequence]]:
    table: dict[str, list[WordSequence]] = {}
    for group in synonyms:
        members = [word_sequence(member) for member in group]
        for member in members:
            table.setdefault(member.text(), []).extend(m for m in members if m != member)
    return table


def _joined(kind: type[AllOf] | type[AnyOf], nodes: Sequence[Clause | None]) -> Clause | None:
    parts = tuple(dict.fromkeys(node for node in nodes if node is not None))
    return kind(parts) if len(parts) > 1 else next(iter(parts), None)


class _TreeBuilder:
    def __init__(self, stop: frozenset[str], synonyms: dict[str, list[WordSequence]]) -> None:
        self._stop = stop
        self._synonyms = synonyms
        self.ignored: list[str] = []

    def all_of(self, clauses: list[list[Token]]) -> Clause | None:
        nodes, place = [], 0
        while place < len(clauses):
            if len(clauses[place]) > 1:
                nodes.append(_joined(AnyOf, [self._unit([item]) for item in clauses[place]]))
                place += 1
            else:
                unit = self._longest_unit(clauses[place:])
                nodes.append(self._unit(unit))
                place += len(unit)
        return _joined(AllOf, nodes)

    def _longest_unit(self, clauses: list[list[Token]]) -> list[Token]:
        """The first words, if together they are a code or have synonyms; else the first item."""
        words: list[Token] = []
        for clause in clauses if self._synonyms else clauses[:2]:
            if len(clause) > 1 or clause[0].kind != "word":
                break
            words.append(clause[0])
        while len(words) > 1 and not self._alternatives(words):
            words.pop()
        return words or clauses[0]

    def _unit(self, items: list[Token]) -> Clause | None:
        ignored_before = len(self.ignored)
        literal = _joined(AllOf, [self.literal(item) for item in items])
        # `IT` may stand for its synonyms, but `it` in a sentence does not.
        if items[0].kind != "word" or (literal is None and not items[0].text.isupper()):
            return literal
        node = _joined(AnyOf, [literal, *self._alternatives(items)])
        if literal is None and node is not None:
            del self.ignored[ignored_before:]
        return node

    def _alternatives(self, items: list[Token]) -> list[Clause | None]:
        if len(items) == 1 and not self._synonyms:
            return []
        typed = " ".join(item.text for item in items)
        text = "" if "*" in typed else word_sequence(typed).text()
        found: list[Clause | None] = list(code_spellings(text)) if len(items) > 1 else []
        return found + [phrase_of(other, self._stop) for other in self._synonyms.get(text, ())]

    def literal(self, item: Token) -> Clause | None:
        sequence = word_sequence(item.text)
        if item.kind == "phrase":
            for compound in sequence.compounds():
                self._compound(compound)  # only to note the stop words
            return phrase_of(sequence, self._stop)
        return _joined(AllOf, [self._compound(each) for each in sequence.compounds()])

    def _compound(self, compound: WordSequence) -> Clause | None:
        text = compound.text()
        if compound.starred:
            return phrase_of(compound, self._stop)
        if text in self._stop:
            self.ignored.append(text)
            return None
        return _joined(AnyOf, code_spellings(text)) or phrase_of(compound, self._stop)
