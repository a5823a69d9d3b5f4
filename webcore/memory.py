"""Returns freed memory to the system, so that other workers on the machine can use it."""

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
    """Collects garbage and trims the heap, unless `pages` says that the work was small."""
    if pages >= _WORTH_IT:
        gc.collect()
        if _TRIM:
            _TRIM(0)
