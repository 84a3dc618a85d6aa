"""Find events by meaning in the results of drivecap caption."""

from __future__ import annotations

import argparse
import json
import logging
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from drivecap_ros.cli.arguments import count

if TYPE_CHECKING:
    from drivecap_ros.archive.search import Hit

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("query", metavar="QUERY", help='such as "slowing for a pedestrian"')
    add("results", nargs="+", type=Path, metavar="RESULTS", help="a .parquet data set or a .jsonl file")
    add("-n", "--limit", type=count, default=10, metavar="N", help="the most hits (default: 10)")
    add("--json", action="store_true", help="print a JSON object for each hit")

    add = parser.add_argument_group("filters").add_argument
    add("--action", action="append", default=[], help="such as slowing; repeat it to allow several")
    add("--evidence", action="append", default=[], metavar="KIND", help="such as red_light; likewise")
    add("--min-kmh", type=float, metavar="SPEED", help="at least this fast at some time in the event")
    add("--max-kmh", type=float, metavar="SPEED", help="at most this fast at some time in the event")

    add = parser.add_argument_group("cutting").add_argument
    add("--cut", type=Path, metavar="FOLDER", help="write each hit to a file there")
    add(
        "--as", dest="ending", default="mp4", choices=("mp4", "db3", "mcap"), help="a clip (default) or a bag"
    )
    add("--margin", type=float, default=2.0, metavar="SECONDS", help="kept before and after (default: 2)")


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.archive.search import Archive
    from drivecap_ros.outputs.timeline import KMH_PER_MPS

    low, high = (None if kmh is None else kmh / KMH_PER_MPS for kmh in (args.min_kmh, args.max_kmh))
    hits = Archive(*args.results).search(
        args.query, args.limit, actions=args.action, evidence=args.evidence, min_speed=low, max_speed=high
    )
    for hit in hits:
        print(_as_json(hit) if args.json else _as_line(hit), flush=True)
    if not any(hit.exact for hit in hits):
        _log.warning("no event has all that was asked for%s", "; these are the nearest" if hits else "")
    if args.cut is not None:
        from drivecap_ros.archive.cutting import cut_hits

        cut_hits(hits, args.cut, f".{args.ending}", args.margin)


def _as_json(hit: Hit) -> str:
    return json.dumps({each.name: getattr(hit, each.name) for each in fields(hit) if each.repr}, default=str)


def _as_line(hit: Hit) -> str:
    """Such as `day1/a.mp4  1:02.5-1:05.0  the car slows down  [3 to 14 km/h]`. A `~` marks a near miss."""
    from drivecap_ros.outputs.timeline import KMH_PER_MPS, clock

    path = hit.path or Path(hit.source)
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    text = f"{hit.narration} {hit.reasoning}".strip() or hit.action
    line = f"{path}  {clock(hit.start)}-{clock(hit.end)}  {'' if hit.exact else '~ '}{text}"
    if hit.min_speed is not None and hit.max_speed is not None:
        speeds = dict.fromkeys(str(round(v * KMH_PER_MPS)) for v in (hit.min_speed, hit.max_speed))
        line += f"  [{' to '.join(speeds)} km/h]"
    return "".join(c if c.isprintable() else "?" for c in line)  # a name must not steer the terminal
