"""Conversion against real time, clips a second, and peak memory for a small and a tenfold data set.

    python benchmarks/convert.py [VIDEO]

The videos are like BDD-X's: 1280x720 at 30 Hz, 4 Mbit/s of H.264 in a .mov, stored on their side. Their
pictures come from VIDEO, by default the demo drive.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

SECONDS, SMALL, LARGE = 8, 2, 20
DEMO = Path(__file__).parents[1] / "demo" / "drive"


def film(source, path):
    import av
    import cv2

    from drivecap_ros.sources.recording import open_recording

    with open_recording(source, motion=False) as recording, av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "superfast", "bf": "0"})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = 720, 1280, 4_000_000
        stream.set_display_rotation(90)
        for frame in islice(cycle(recording), SECONDS * 30):
            image = cv2.rotate(cv2.resize(frame.load(), (1280, 720)), cv2.ROTATE_90_CLOCKWISE)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode(None))


def decode(path):
    """The baseline: what any converter must do."""
    import av

    start = time.process_time()
    with av.open(path) as container:
        for _ in container.decode(video=0):
            pass
    return time.process_time() - start


def read(bags):
    """Clips a second of one worker's processor time, in shuffled order."""
    import random

    from drivecap_ros.training.clips import Clips

    def rate(clips, indices):
        start = time.process_time()
        for index in indices:
            clips[index]
        return len(indices) / (time.process_time() - start)

    clips = Clips(bags, "train", 32)
    order = random.Random(0).sample(range(len(clips)), len(clips))
    return [
        rate(Clips(bags, "train", 32, cache=False), order[:4]),
        rate(clips, order),
        rate(clips, order * 5),
    ]


def lay_out(folder, video, count):
    folder.mkdir()
    titles = [f"Answer.{k}{part}" for k in (1, 2) for part in ("start", "end", "action", "justification")]
    rows = [f"{n}.mov,0,4,it stops,for a light,4,{SECONDS},it goes,as it may" for n in range(count)]
    (folder / "annotations.csv").write_text("\n".join([",".join(["Input.Video", *titles]), *rows]))
    (folder / "train.txt").write_text("\n".join(map(str, range(count))))
    fixes = [{"timestamp": 1000 * second, "speed": 5, "course": second} for second in range(SECONDS)]
    for n in range(count):
        os.link(video, folder / f"{n}.mov")
        (folder / f"{n}.json").write_text(json.dumps({"startTime": 0, "locations": fixes}))


def run(*arguments):
    """A fresh process's output, wall and processor seconds, and peak megabytes."""
    start = time.monotonic()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=errors)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read().decode())
    return output, time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main(source):
    with tempfile.TemporaryDirectory() as name:
        video = Path(name, "video.mov")
        run(__file__, "film", source, video)
        decoding = json.loads(run(__file__, "decode", video)[0]) / SECONDS
        for count in (SMALL, LARGE):
            raw, bags, seconds = Path(name, f"raw{count}"), Path(name, f"bags{count}"), count * SECONDS
            lay_out(raw, video, count)
            _, wall, cpu, peak = run("-m", "drivecap_ros.cli", "convert", raw, bags)
            size = sum(file.stat().st_size for file in bags.glob("*/*.db3"))
            print(
                f"{count} videos, convert: {seconds / wall:.1f} x real time on {os.cpu_count()} cores, "
                f"{cpu / seconds:.3f} core-seconds a second ({cpu / seconds / decoding:.1f} x decoding), "
                f"{size / seconds / 1e6:.2f} MB a second, peak {peak:.0f} MB"
            )
            output, _, _, peak = run(__file__, "read", bags)
            uncached, filling, cached = json.loads(output)
            print(
                f"{count} videos, clips of 32 frames a second: {uncached:.1f} without the cache, "
                f"{filling:.1f} filling it, {cached:.0f} from it, peak {peak:.0f} MB"
            )


if __name__ == "__main__":
    steps = {"film": film, "decode": decode, "read": read}
    if len(sys.argv) > 2:
        print(json.dumps(steps[sys.argv[1]](*sys.argv[2:])))
    else:
        main(sys.argv[1] if len(sys.argv) > 1 else DEMO)
