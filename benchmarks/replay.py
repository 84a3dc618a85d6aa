"""How often a bag played through the nodes gets the same action as from `drivecap caption`.

    . install/setup.sh && .venv/bin/python benchmarks/replay.py [BAG...]

Both run with their defaults, the bag at its own pace. Each line of the command's output is compared with the
live caption nearest in time. It counts as different if there is none within a second.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from drivecap_ros.msg import DrivingCaption
from live import BAG

from drivecap_ros.nodes.processes import companion, isolate, running
from drivecap_ros.nodes.run import start_ros

LAST_CAPTION_SECONDS = 2


def from_command(bag):
    with TemporaryDirectory() as folder:
        output = Path(folder, "captions.jsonl")
        subprocess.run([sys.executable, "-m", "drivecap_ros.cli", "caption", bag, "-o", output], check=True)
        return [json.loads(line) for line in output.read_text().splitlines()]


def from_nodes(bag, stack):
    node, executor = companion(stack, "benchmark", "replay")
    captions = []
    node.create_subscription(DrivingCaption, "/replay/caption", captions.append, 10)
    arguments = "--log-level", "error", "-r", "__ns:=/replay"
    processes = [stack.enter_context(running(name, *arguments)) for name in ("window", "inference")]
    processes.append(stack.enter_context(running("player", *arguments, bag=str(bag))))
    while all(process.poll() is None for process in processes):
        executor.spin_once(timeout_sec=0.1)
    end = time.monotonic() + LAST_CAPTION_SECONDS
    while time.monotonic() < end:
        executor.spin_once(timeout_sec=0.1)
    if not captions:
        raise SystemExit("no caption came")
    return captions


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bags", nargs="*", type=Path, default=[BAG], metavar="BAG")
    bags = parser.parse_args().bags
    isolate()
    print("| Bag | Lines | Live captions | Same action |\n|---|---|---|---|")
    with ExitStack() as ros:
        start_ros(ros, [])
        for bag in bags:
            lines = from_command(bag)
            with ExitStack() as stack:
                live = from_nodes(bag, stack)
            same = 0
            for line in lines:
                nearest = min(live, key=lambda caption, t=line["t"]: abs(caption.t - t))
                same += nearest.action == line["action"] and abs(nearest.t - line["t"]) <= 1
            print(f"| {bag.name} | {len(lines)} | {len(live)} | {same / len(lines):.1%} |", flush=True)


if __name__ == "__main__":
    main()
