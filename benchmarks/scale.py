"""Time and peak memory of `drivecap caption` on a long recording, beside one a tenth as long.

    .venv/bin/python benchmarks/scale.py [--minutes 60]

Both are the demo drive at 1280x720, 30 Hz and 2 Mbit/s, looped, with its signal table. An hour takes about
25 minutes of processor time and 1 GB of temporary space.
"""

import argparse
import itertools
import multiprocessing
from pathlib import Path
from tempfile import TemporaryDirectory

import av
from files import CAMERA_HZ, command, make_video
from tabulate import tabulate


def loop(lap, path, seconds):
    """Repeats the packets, so nothing is encoded again."""
    with av.open(lap) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux(video=0) if p.size]
        base, period = source.streams.video[0].time_base, len(packets) / CAMERA_HZ
        for index in range(round(seconds * CAMERA_HZ)):
            number, place = divmod(index, len(packets))
            data, pts, dts, key = packets[place]
            packet, shift = av.Packet(data), round(number * period / base)
            packet.pts, packet.dts, packet.time_base = pts + shift, dts + shift, base
            packet.stream, packet.is_keyframe, packet.duration = stream, key, round(1 / (CAMERA_HZ * base))
            target.mux(packet)
    header, *rows = lap.with_suffix(".csv").read_text().splitlines()
    cells = [(float(t), rest) for t, rest in (row.split(",", 1) for row in rows)]
    with path.with_suffix(".csv").open("w") as table:
        print(header, file=table)
        for number, (t, rest) in itertools.product(range(int(seconds / period) + 1), cells):
            if t < period and t + number * period <= seconds:
                print(f"{t + number * period:.3f},{rest}", file=table)


def make_inputs(lap, lengths):
    make_video(lap, laps=1, bit_rate=2_000_000)
    for path, seconds in lengths.items():
        loop(lap, path, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    seconds = 60 * parser.parse_args().minutes
    with TemporaryDirectory() as name:
        lap, output = Path(name, "lap.mp4"), Path(name, "out.jsonl")
        lengths = {Path(name, "short.mp4"): seconds / 10, Path(name, "long.mp4"): seconds}
        # In a process of its own, because a child's peak memory starts at its parent's.
        maker = multiprocessing.Process(target=make_inputs, args=(lap, lengths))
        maker.start()
        maker.join()
        command("caption", lap, "--rate", "0.1")  # fills the caches
        rows = []
        for path, length in lengths.items():
            _, wall, memory, processor = command("caption", path, "-o", output)
            rows.append(
                [f"{length / 60:g} min", output.read_text().count("\n"), processor, wall, 1000 * memory]
            )
    rows.append(["Ratio", *(long / short for short, long in zip(rows[0][1:], rows[1][1:], strict=True))])
    headers = ["Recording", "Captions", "Processor, s", "Wall, s", "Peak memory, MB"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
