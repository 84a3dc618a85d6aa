"""What the story of a 10-minute drive costs beyond its captions.

    .venv/bin/python benchmarks/story.py

The captions are the demo drive's, repeated, so there is an event every few seconds. Each story is told by a
new process: first with an empty cache, so that the model is compiled, and then as on any later run.
"""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

from drivecap_ros import api
from drivecap_ros.outputs.tables import to_record

BAG = Path(__file__).resolve().parents[1] / "demo" / "drive"
TELL = """
import json, sys
from drivecap_ros.outputs.tables import from_record
from drivecap_ros.story.teller import Storyteller
print(len(Storyteller().tell([from_record(record) for record in json.load(sys.stdin)])))
"""


def cpu_seconds(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def told(lap, minutes, cache):
    captions = (replace(lap[k % len(lap)], t=(k + 1) / 2) for k in range(minutes * 120))
    records = json.dumps([to_record("", caption) | {"speed": caption.speed} for caption in captions])
    wall, cpu = time.perf_counter(), cpu_seconds(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"XDG_CACHE_HOME": cache}
    sentences = subprocess.check_output(
        [sys.executable, "-c", TELL], input=records, text=True, env=environment
    )
    return int(sentences), time.perf_counter() - wall, cpu_seconds(resource.RUSAGE_CHILDREN) - cpu


def main():
    captions = api.caption(BAG)
    lap = [next(captions)]  # the models are loaded by now
    wall, cpu = time.perf_counter(), cpu_seconds(resource.RUSAGE_SELF)
    lap += captions
    laps = 10 * 120 / (len(lap) - 1)
    wall, cpu = laps * (time.perf_counter() - wall), laps * (cpu_seconds(resource.RUSAGE_SELF) - cpu)
    rows = [("Captioning 10 minutes, at the demo's pace", None, wall, cpu)]
    with TemporaryDirectory() as cache:
        rows += [
            (name, *told(lap, minutes, cache))
            for name, minutes in (
                ("Their story, first run", 10),
                ("Their story", 10),
                ("An hour's story", 60),
            )
        ]
    headers = "", "Sentences", "Seconds", "CPU seconds", "Times the captioning"
    print(tabulate([(*row, row[2] / wall) for row in rows], headers, floatfmt=("", "", ".1f", ".1f", ".3f")))


if __name__ == "__main__":
    main()
