"""The time, memory and size of an .html report, beside the overlay video of the same drive.

    .venv/bin/python benchmarks/report.py [--minutes N] [--no-baseline] [--keep FOLDER]

The input is the demo drive, repeated, as a video with a signal table. Its captions are made up, with an event
every 4 s, so that no model runs.
"""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av

from drivecap_ros.drive.types import Action, Box, Caption, Evidence, Kind, MotionSample, RawFrame
from drivecap_ros.outputs.files import write_overlay
from drivecap_ros.outputs.report.page import write_report
from drivecap_ros.outputs.spans import spans_of
from drivecap_ros.outputs.video import OverlayVideo
from drivecap_ros.sources.recording import open_recording

BAG = Path(__file__).resolve().parents[1] / "demo" / "drive"
LAP_SECONDS = 30
ACTIONS = Action.CRUISING, Action.SLOWING, Action.STOPPED, Action.ACCELERATING


def make_drive(path, laps):
    """One lap is encoded, and its packets are repeated."""
    lap_path, samples = path.with_name("lap.mp4"), []
    with open_recording(BAG) as recording, OverlayVideo(lap_path) as video:
        for item in recording:
            if isinstance(item, RawFrame) and item.t < LAP_SECONDS - 0.01:
                video.write(item.t, item.load(), None)
            elif isinstance(item, MotionSample) and 0 <= item.t < LAP_SECONDS:
                samples.append(item)
    with av.open(str(lap_path)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for lap in range(laps):
            source.seek(0)
            for packet in source.demux():
                if packet.size:
                    packet.pts = packet.dts = packet.pts + round(lap * LAP_SECONDS / packet.time_base)
                    packet.stream = stream
                    target.mux(packet)
    rows = (
        f"{s.t + lap * LAP_SECONDS:.3f},{s.speed:.3f},{s.yaw_rate:.4f}"
        for lap in range(laps)
        for s in samples[::4]
    )
    path.with_suffix(".csv").write_text("\n".join(["t,speed_mps,yaw_rate (rad/s)", *rows]))


def made_up_caption(t):
    action = ACTIONS[int(t / 4) % len(ACTIONS)]
    seen = Evidence(Kind.LEAD_VEHICLE, 0.9, Box(0.44, 0.45, 0.56, 0.65))
    return Caption(t, action, f"the car is {action}", "because of the car ahead", 0.9, (seen,), None, 5.0)


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def measure(write, path, recording, spans):
    start, before = time.process_time(), peak_mb()
    write(path, recording, spans, progress=lambda t: None)
    seconds = time.process_time() - start
    print(
        f"{path.name}: {seconds:.1f} core-seconds, {path.stat().st_size / 1e6:.1f} MB, "
        f"peak memory {peak_mb():.0f} MB ({before:.0f} MB before)"
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=int, default=1)
    parser.add_argument("--no-baseline", action="store_true", help="leave out the overlay video")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the report")
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        make_drive(folder / "drive.mp4", 60 * args.minutes // LAP_SECONDS)
        with open_recording(folder / "drive.mp4") as recording:
            captions = [made_up_caption(k / 2) for k in range(1, 120 * args.minutes)]
            spans = spans_of(captions, 2, recording.duration)
            seconds = measure(write_report, (args.keep or folder) / "report.html", recording, spans)
            if not args.no_baseline:
                baseline = measure(write_overlay, folder / "overlay.mp4", recording, spans)
                print(f"the report takes {seconds / baseline:.2f} times as long")


if __name__ == "__main__":
    main()
