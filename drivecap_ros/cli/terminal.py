"""Lines and progress bars that share a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from drivecap_ros.outputs.timeline import printable

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s [{elapsed}<{remaining}]"


def print_line(line: str) -> None:
    tqdm.write(printable(line))
    sys.stdout.flush()


@contextmanager
def progress(name: str, seconds: float) -> Iterator[Callable[[float], None]]:
    """A function to call with the seconds done. It draws a bar if standard error is a terminal."""
    with tqdm(desc=name, total=max(seconds, 0.1), bar_format=_BAR, disable=None, leave=False) as bar:

        def advance(t: float) -> None:
            bar.update(min(t, seconds) - bar.n)

        yield advance
