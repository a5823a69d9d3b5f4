"""Memory through the C library: mapping files, and returning freed memory to the system."""

import ctypes
import gc
import mmap
import os
import weakref
from ctypes import c_int, c_int64, c_size_t, c_void_p

import numpy as np

_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.mmap.argtypes = (c_void_p, c_size_t, c_int, c_int, c_int, c_int64)
_LIBC.mmap.restype = c_void_p
_LIBC.munmap.argtypes = (c_void_p, c_size_t)
_MAP_FAILED = c_void_p(-1).value
_TRIM = getattr(_LIBC, "malloc_trim", None)  # only glibc keeps it, and has this
_M_ARENA_MAX = -8
_WORTH_IT = 1000  # pages; below that, there is little to gain


def map_file(descriptor: int, size: int) -> memoryview:
    """A read-only mapping, which lasts as long as any view of it.

    Python's `mmap` holds a descriptor for each mapping before 3.13, and a worker maps several files
    for each shard of each snapshot.
    """
    address = _LIBC.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
    if address == _MAP_FAILED:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    mapping = np.asarray(_Mapping(address, size))
    return mapping.data


class _Mapping:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "data": (address, True),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
        weakref.finalize(self, _LIBC.munmap, address, size).atexit = False  # threads may read on


def use_one_heap() -> None:
    """Call it before threads start: glibc gives each a heap, and trims only the first one's top."""
    if _TRIM:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_memory(pages: int = _WORTH_IT) -> None:
    """Collects garbage and trims the heap, unless `pages` says that the work was small."""
    if pages >= _WORTH_IT:
        gc.collect()
        if _TRIM:
            _TRIM(0)
