"""The merge policy. Segments are merged by indexing their live pages again, together."""

from collections.abc import Sequence

MAX_DEAD_SHARE = 0.25  # of a segment's pages
MERGE_FACTOR = 8  # a segment is left alone if it is this many times as large as all that are merged


def segments_to_merge(sizes: Sequence[tuple[int, int, bool]], new_pages: int) -> set[int]:
    """The segments whose pages join the new ones.

    `sizes` has for each segment its live pages, all its pages, and whether it is full. Every query
    visits every segment, so there are few; a page is indexed again only a few times over.
    """
    merged = {
        number
        for number, (live, pages, _) in enumerate(sizes)
        if not live or pages - live > MAX_DEAD_SHARE * pages
    }
    total = new_pages + sum(sizes[number][0] for number in merged)
    for number in sorted(set(range(len(sizes))) - merged, key=sizes.__getitem__):
        live, _, is_full = sizes[number]
        if not is_full and live < MERGE_FACTOR * total:
            merged.add(number)
            total += live
    return merged
