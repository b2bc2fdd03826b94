"""Keeps a process with many threads small."""

import ctypes
import platform

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BYTES = 128 * 1024


def keep_heap_small() -> None:
    """Have all threads share one heap, and large blocks go back to the system when they are freed.

    glibc would keep a heap for each thread, though Python runs one at a time, and hold on to ever larger blocks.
    """
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_ARENA_MAX, 1)
        set_option(_M_MMAP_THRESHOLD, _LARGE_BYTES)
