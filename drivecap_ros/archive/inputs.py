"""From files, folders and patterns to the recordings that they mean."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import filterfalse, islice
from pathlib import Path

from drivecap_ros.outputs.destinations import same_file
from drivecap_ros.outputs.files import is_own_output
from drivecap_ros.sources.inputs import is_input


@dataclass
class Inputs:
    paths: list[Path] = field(default_factory=list)
    """In the order given, and by name within a folder. Each recording is there once."""
    found: set[Path] = field(default_factory=set)
    """Those that came from a folder or a pattern."""
    faults: list[str] = field(default_factory=list)

    @property
    def is_batch(self) -> bool:
        return bool(self.found) or len(self.paths) + len(self.faults) > 1

    def is_ours(self, path: Path) -> bool:
        """Whether it is an earlier output that the user did not name. This opens the file."""
        return path in self.found and is_own_output(path)

    def first_originals(self, count: int) -> list[Path]:
        return list(islice(filterfalse(self.is_ours, self.paths), count))


def find_inputs(arguments: Sequence[Path], outputs: Sequence[Path] = ()) -> Inputs:
    """What is named is taken as it is, even if it is missing. What is found must look like a recording."""
    inputs, seen = Inputs(), set()
    for argument in arguments:
        if os.path.isdir(argument) and not is_input(argument):
            paths = list(_walk([argument], inputs.faults))
        elif glob.escape(str(argument)) != str(argument) and not os.path.lexists(argument):
            matches = sorted(map(Path, glob.glob(os.path.expanduser(argument), recursive=True)))
            paths = list(_walk(_outside_recordings(matches), inputs.faults))
        else:
            paths = [argument]
        named = paths == [argument]
        if not named:  # an output that drivecap did not write stays an input, which guards it
            again = [output for output in outputs if is_own_output(output)]
            paths = [path for path in paths if not any(same_file(path, output) for output in again)]
        if not paths:
            inputs.faults.append(f"{argument}: no video, bag or folder of frames is there")
        for path in paths:
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                inputs.paths.append(path)
                inputs.found.update(() if named else [path])
    return inputs


def _walk(paths: Iterable[Path], faults: list[str], above: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Links are followed, except back to a folder `above`."""
    for path in paths:
        try:
            if is_input(path):
                yield path
            elif path.is_dir() and (real := os.path.realpath(path)) not in above:
                entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
                yield from _walk(entries, faults, above | {real})
        except OSError as error:
            if path.name != "lost+found":  # every disk has one, which only root may read
                faults.append(f"{path}: {error.strerror}")


def _outside_recordings(matches: Iterable[Path]) -> Iterator[Path]:
    """A pattern such as `**/*.db3` matches the parts of a bag, and means the bag."""
    is_whole = cache(is_input)  # asked of each folder once, however many files it has
    for path in matches:
        part = path.name.endswith((".db3", ".mcap", ".zstd")) or path.name == "data"  # KITTI's pictures
        yield path.parent if part and is_whole(path.parent) else path
