"""Keeps a process with many threads small."""

import ctypes
import platform

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Have all threads allocate from one heap. glibc would keep one for each, and Python runs one at a time anyway."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
