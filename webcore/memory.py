"""Handing freed memory back to the system, so that workers on one machine can take turns at it."""

import ctypes
import gc

_LIBC = ctypes.CDLL(None)
_TRIM = getattr(_LIBC, "malloc_trim", None)  # only glibc keeps it, and has this
_M_ARENA_MAX = -8
_WORTH_IT = 1000  # pages; below that, there is little to gain


def use_one_heap() -> None:
    """Call it before threads start: glibc gives each a heap, and trims only the first one's top."""
    if _TRIM:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_memory(pages: int) -> None:
    """Call it after work on so many pages."""
    if pages >= _WORTH_IT:
        gc.collect()
        if _TRIM:
            _TRIM(0)
