"""Where a query's words stand in a piece of text."""

from webcore.messages.search import Span
from webcore.query.tree import Query, phrases_of
from webcore.terms.folding import fold_with_origins
from webcore.terms.tokeniser import is_letter


class Highlighter:
    def __init__(self, query: Query) -> None:
        marks = {
            (mark, phrase.prefix and mark is phrase.marks[-1]): None
            for phrase in phrases_of(query.wanted)
            for mark in phrase.marks
        }
        # Words of scripts without spaces may begin and end anywhere.
        self._marks = [
            (mark, starred, bool(is_letter(mark)), bool(is_letter(mark[-1])))
            for mark, starred in marks
        ]

    def spans(self, text: str) -> list[Span]:
        """In order, and not overlapping. `text` must be composed (NFC)."""
        folded, origins = fold_with_origins(text)
        found = []
        for mark, starred, bounded_before, bounded_after in self._marks:
            end = 0
            while (start := folded.find(mark, end)) >= 0:
                end = start + len(mark)
                while starred and bounded_after and is_letter(folded, end):
                    end += 1
                if (bounded_before and start and is_letter(folded, start - 1)) or (
                    bounded_after and is_letter(folded, end)
                ):
                    end = start + 1
                else:
                    found.append((origins[start], origins[end - 1] + 1))
        return _merged(found) if len(found) > 1 else found


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
