"""Handing freed memory back to the system, so that workers on one machine can take turns at it."""

import ctypes
import gc

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc keeps it, and has this
_WORTH_IT = 1000  # pages; below that, there is little to gain


def release_memory(pages: int) -> None:
    """Call it after work on so many pages."""
    if pages >= _WORTH_IT:
        gc.collect()
        if _TRIM:
            _TRIM(0)
