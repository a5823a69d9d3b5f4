"""Bloom filters of a shard's terms and stems, by which the searcher skips hopeless requests."""

from collections.abc import Callable, Iterable

from webcore.query.tree import AllOf, Clause, Phrase
from webcore.terms.tokeniser import term_key

BITS_PER_TERM = 12  # about one absent term in a hundred passes
PROBE_SHIFTS = (0, 12, 24)  # a term sets the bits (key >> shift) % size


def filter_test(node: Clause) -> Callable[[bytes], bool]:
    """A test that a shard's filter passes if any of the shard's pages could match `node`."""
    if isinstance(node, Phrase):
        keys = map(term_key, node.terms[:-1] if node.prefix else node.terms)
        probes = [key >> shift for key in keys for shift in PROBE_SHIFTS]
        return lambda bits: all_set(bits, probes)
    tests = [filter_test(part) for part in node.parts]
    combine = all if isinstance(node, AllOf) else any
    return lambda bits: combine(test(bits) for test in tests)


def probes_of(key: int) -> list[int]:
    return [key >> shift for shift in PROBE_SHIFTS]


def all_set(bits: bytes, probes: Iterable[int]) -> bool:
    size = len(bits)
    for probe in probes:  # noqa: SIM110 (a generator would double the cost)
        if not bits[(probe >> 3) % size] >> (probe & 7) & 1:
            return False
    return True
