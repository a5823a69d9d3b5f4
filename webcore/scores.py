"""Scores as they are published: rounded, so that equal pages tie."""

import numpy as np

from webcore.arrays import Floats

SIGNIFICANT_DIGITS = 11


def rounded(scores: Floats) -> Floats:
    """Each score as the float nearest to its first SIGNIFICANT_DIGITS digits."""
    tiny = scores < 1e-11  # for these, the power of ten below would not be exact
    exponents = np.floor(np.log10(np.where(tiny, 1, scores)))
    scale = 10.0 ** (SIGNIFICANT_DIGITS - 1 - exponents)
    result: Floats = np.rint(scores * scale) / scale
    result[tiny] = [float(f"{score:.{SIGNIFICANT_DIGITS}g}") for score in scores[tiny]]
    return result
