"""Gives back the memory that loading a large model leaves behind."""

import ctypes
import gc
from contextlib import suppress


def release_memory() -> None:
    """After a compilation, glibc holds on to the gigabyte that the float32 weights took."""
    gc.collect()
    with suppress(AttributeError):  # any other C library
        ctypes.CDLL(None).malloc_trim(0)
