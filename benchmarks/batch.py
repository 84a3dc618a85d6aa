"""What reading ahead, and batches of windows, gain on this machine.

    .venv/bin/python benchmarks/batch.py [INPUT...]

The default is the demo drive, twice. The first run compiles the detector for a batch, which takes minutes.
"""

import sys
import time
from pathlib import Path

from files import BAG
from tabulate import tabulate

from drivecap_ros.api import captions_of, windows_of
from drivecap_ros.archive.options import Options
from drivecap_ros.archive.pipeline import caption_inputs

OPTIONS = Options(rate=1.0)


def in_turn(paths, captioner):
    for path in paths:
        with OPTIONS.open(path) as recording:
            windows = list(windows_of(recording, captioner.spec, OPTIONS.rate, False))
        yield from captions_of(windows, captioner, False, lambda t: None)


def as_one_stream(paths, captioner):
    for work in caption_inputs(paths, OPTIONS, load=lambda: captioner):
        yield from work.captions


def main():
    paths, rows, said = list(map(Path, sys.argv[1:])) or [BAG] * 2, [], []
    for name, run, batch in (
        ("Baseline: decode, then caption", in_turn, 1),
        ("One stream", as_one_stream, 1),
        ("One stream, batches of 4", as_one_stream, 4),
    ):
        captioner = Options(batch=batch).captioner()
        wall, processor = time.perf_counter(), time.process_time()
        said.append([(each.action, each.narration, each.reasoning) for each in run(paths, captioner)])
        times = time.perf_counter() - wall, time.process_time() - processor
        same = sum(a == b for a, b in zip(said[0], said[-1], strict=True))
        rows.append([name, *(1000 * t / len(said[0]) for t in times), f"{same} of {len(said[0])}"])
    headers = [f"A caption on {captioner.runtime}", "Wall, ms", "Processor, ms", "Same text"]
    print(tabulate(rows, headers, "github", floatfmt=".0f"))


if __name__ == "__main__":
    main()
