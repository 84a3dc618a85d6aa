"""How fast search answers over a million events, and how often its first five hits are right.

    .venv/bin/python benchmarks/search.py
    .venv/bin/python benchmarks/search.py --drives FOLDER... [--results RESULTS]

FOLDER holds simulator drives and their labels.json. Unless RESULTS has their captions, they are captioned.
"""

import argparse
import itertools
import json
import random
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from files import command
from tabulate import tabulate

from drivecap_ros.archive.dataset import FORMAT_VERSION, SCHEMA
from drivecap_ros.archive.search import Archive
from drivecap_ros.drive.types import Action, Kind

EVENTS, FILES = 1_000_000, 5_000  # about 800 hours, in recordings of ten minutes
HALT, ANY = ("slowing", "stopped"), ()
# Each query, with the labelled actions and causes that answer it. Together they cover the script's events.
QUERIES = {
    "slowing for a pedestrian": (("slowing",), ("pedestrian",)),
    "where did we stop for someone crossing?": (HALT, ("pedestrian",)),
    "braking for a red light": (("slowing",), ("red_light",)),
    "waiting at a red light": (("stopped",), ("red_light",)),
    "pulling away when the light turns green": (("accelerating",), ("green_light",)),
    "stopping at a stop sign": (HALT, ("stop_sign",)),
    "braking for a stopped car": (("slowing",), ("lead_vehicle",)),
    "stopped behind another car": (("stopped",), ("lead_vehicle",)),
    "following a car": (("cruising",), ("lead_vehicle",)),
    "driving through a green light": (("cruising",), ("green_light",)),
    "cruising on an empty road": (("cruising",), ("clear_road",)),
    "stopped for no visible reason": (("stopped",), (None,)),
    "left turn": (("turn_left",), ANY),
    "turning right": (("turn_right",), ANY),
}


def make_archive(folder):
    """Random events with 810 distinct sentences."""
    rng, rows = np.random.default_rng(0), EVENTS // FILES
    places = [f"{where} {side}" for where in ("ahead", "near", "far", "close", "there") for side in "AB"]
    meanings = pa.Table.from_pylist(
        [
            {"action": a, "narration": f"the car is {a}", "reasoning": f"for a {k} {p}", "evidence": [k]}
            for a, k, p in itertools.product(map(str, Action), map(str, Kind), places)
        ]
    )
    for number in range(FILES):
        path, edges = f"/disk/day{number // 50}/{number}.mp4", np.cumsum(rng.uniform(0.5, 5.5, rows + 1))
        said, speeds = meanings.take(rng.integers(len(meanings), size=rows)), rng.uniform(0, 30, rows)
        columns = [[path] * rows] * 2 + [
            edges[:-1],
            edges[1:],
            *said.columns,
            rng.random(rows),
            *[speeds] * 3,
        ]
        header = {"format_version": FORMAT_VERSION, "path": path, "reading": {}, "bytes": 0}
        table = pa.table(columns, SCHEMA.with_metadata({"drivecap": json.dumps(header)}))
        pq.write_table(table, folder / f"events-{number}.parquet", compression="zstd")


def timed(work):
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def speed(folder):
    make_archive(folder)
    rows = []
    for name in ("The command, first time: reads every file", "The command, later"):
        _, wall, _, processor = command("search", "slowing for a pedestrian", folder)
        rows.append((name, wall, processor))
    archive = Archive(folder)
    queries = [*QUERIES, "a quiet street in the evening"]
    times = [timed(lambda q=q, v=v: archive.search(q, min_speed=v)) for q in queries for v in (None, 5)]
    rows += [("A query once loaded, median", *np.median(times, 0)), ("The slowest", *np.max(times, 0))]
    keyword = "FROM read_parquet(?) WHERE reasoning LIKE '%pedestrian%' ORDER BY confidence DESC LIMIT 10"
    scan = timed(lambda: duckdb.execute(keyword, [f"{folder}/*.parquet"]).fetchall())
    rows.append(("Baseline: DuckDB finds a keyword in the files", *scan))
    headers = [f"{EVENTS:,} events in {FILES:,} files", "Wall, s", "Processor, s"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))


def answers(labels, actions, causes):
    """The labelled events, as (name, start, end). Spans that follow each other are one event."""
    events = []
    for name, clip in labels.items():
        for span in clip["spans"]:
            if span["action"] in actions and (not causes or span["cause"] in causes):
                joins = events and events[-1][0] == name and span["start"] - events[-1][2] <= 1
                events.append((name, events.pop()[1] if joins else span["start"], span["end"]))
    return events


def right(hits, events):
    """A hit is right if half of it, or more, lies in an event. Each event counts once."""
    found = set()
    for source, start, end in hits[:5]:
        inside = [e for e in events if e[0] == Path(source).name]
        found.update([e for e in inside if min(end, e[2]) - max(start, e[1]) >= (end - start) / 2][:1])
    return len(found)


def precision(drives, results):
    labels = {k: v for folder in drives for k, v in json.loads((folder / "labels.json").read_text()).items()}
    archive, every = Archive(results), pq.read_table(results).to_pylist()
    every.sort(key=lambda event: (event["source"], event["start_s"]))
    places = [(event["source"], event["start_s"], event["end_s"]) for event in every]
    texts = [set(f"{event['narration']} {event['reasoning']}".split()) for event in every]
    rng, rows = random.Random(0), []
    for query, wanted in QUERIES.items():
        events, words = answers(labels, *wanted), set(re.findall(r"\w+", query))
        hits = [(hit.source, hit.start, hit.end) for hit in archive.search(query, 5)]
        shared = np.argsort([-len(words & text) for text in texts], kind="stable")
        by_keyword = right([places[index] for index in shared], events)
        by_chance = np.mean([right(rng.sample(places, 5), events) for _ in range(200)])
        rows.append([query, len(events), right(hits, events), by_keyword, by_chance])
    counts = np.array([row[1:] for row in rows])
    possible = np.minimum(counts[:, 0], 5).sum()
    rows.append(["Precision at 5", None, *counts[:, 1:].sum(0) / (5 * len(counts))])
    rows.append(
        [f"Of the {possible:.0f} right hits that are possible", None, *counts[:, 1:].sum(0) / possible]
    )
    headers = [f"{len(labels)} drives; right of the first 5", "Labelled", "Search", "Shared words", "Random"]
    print(tabulate(rows, headers, "github", floatfmt=".3g"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--drives", nargs="+", type=Path)
    parser.add_argument("--results", type=Path)
    args = parser.parse_args()
    with TemporaryDirectory(suffix=".parquet") as folder:
        if args.drives is None:
            return speed(Path(folder))
        if args.results is None:
            command("caption", *args.drives, "-o", folder)
        return precision(args.drives, args.results or Path(folder))


if __name__ == "__main__":
    main()
