"""The cost of one caption beside SmolVLM2, offline speed and memory, and the wait for the first caption.

    .venv/bin/python benchmarks/files.py [--video FILE] [--no-peer]

The default input is the demo drive at 1280x720 and 30 Hz, with grain added and encoded at a dash camera's
8 Mbit/s, so that decoding costs what it would. The peer is a download of 1 GB.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
from tabulate import tabulate

from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.model.hub import bound_timeout
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.windows import windows

BAG = Path(__file__).resolve().parents[1] / "demo" / "drive"
WIDTH, HEIGHT, CAMERA_HZ, LAPS = 1280, 720, 30, 3
PEER = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
QUESTION = "In one sentence: what is the car with this camera doing, and why?"


def make_video(path, laps=LAPS, bit_rate=8_000_000):
    with open_recording(BAG) as recording:
        items, seconds = list(recording), recording.duration
    frames = [item for item in items if isinstance(item, RawFrame)]
    times = np.array([frame.t for frame in frames])
    grain = np.random.default_rng(0).integers(0, 8, (7, HEIGHT, WIDTH, 3), np.uint8)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", CAMERA_HZ, {"preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = WIDTH, HEIGHT, bit_rate
        for index in range(int(laps * seconds * CAMERA_HZ)):
            frame = frames[times.searchsorted(index / CAMERA_HZ % seconds, "right") - 1]
            image = cv2.add(cv2.resize(frame.load(), (WIDTH, HEIGHT)), grain[index % len(grain)])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    samples = [item for item in items if isinstance(item, MotionSample) and 0 <= item.t < seconds]
    rows = [f"{s.t + lap * seconds},{s.speed},{s.yaw_rate}" for lap in range(laps) for s in samples]
    path.with_suffix(".csv").write_text("\n".join(["t,speed_mps,yaw_rate (rad/s)", *rows]))


def milliseconds(work, cases):
    """The time for each case but the first, which warms up."""
    times = []
    for case in cases:
        start = time.perf_counter()
        work(case)
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times[1:])


def peer_milliseconds(clips):
    """With the settings that are fastest for it: no tiling of images, and bfloat16 where the CPU has it."""
    import torch
    from transformers import AutoModelForImageTextToText, AutoProcessor

    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    bound_timeout()
    processor = AutoProcessor.from_pretrained(PEER, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(PEER, dtype=dtype)
    content = [*[{"type": "image"}] * 3, {"type": "text", "text": QUESTION}]
    prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    def describe(images):
        inputs = processor(text=prompt, images=[images], return_tensors="pt").to(dtype)
        model.generate(**inputs, max_new_tokens=16, do_sample=False)

    return milliseconds(describe, clips)


def one_caption(video, peer):
    captioner = Captioner()

    def from_nothing(window):
        captioner.reset()
        captioner.caption(window)

    rows = []
    for name, motion in (("with signals", True), ("video alone", False)):
        with open_recording(video, motion=motion) as recording:
            cases = [window for window in windows(recording, captioner.spec, 2.0) if window.t < 33]
        rows.append((f"One caption, {name}, ms", milliseconds(captioner.caption, cases)))
    rows.append(("The same with nothing remembered, ms", milliseconds(from_nothing, cases)))
    if peer:
        images = [window.frames[-1].image for window in cases]
        rows.append((f"{PEER}, 3 frames, ms", peer_milliseconds([images[i : i + 3] for i in range(5)])))
    table = [(name, times.mean(), np.percentile(times, 95)) for name, times in rows]
    if peer:
        table.append(("Times faster than the peer, with signals", table[-1][1] / table[0][1]))
    print(tabulate(table, [str(captioner.runtime), "Mean", "95th percentile"], "github", floatfmt=".0f"))


def command(*arguments):
    """Seconds to the first line and to the end, peak memory in GB, and seconds of processor time."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "drivecap_ros.cli", *arguments], stdout=subprocess.PIPE)
    process.stdout.readline()
    first = time.perf_counter() - start
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("drivecap failed")
    return first, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, usage.ru_utime + usage.ru_stime


def offline(video, folder):
    with open_recording(video) as recording:
        seconds = recording.duration
    command("caption", video, "--rate", "0.1")  # fills the caches
    jobs = {"Timeline": [], "Video alone": ["--no-signals"], "Overlay video": ["-o", folder / "overlay.mp4"]}
    table = []
    for name, options in jobs.items():
        first, total, memory, _ = command("caption", video, *options)
        table.append((name, None if "-o" in options else first, seconds / total, memory))
    headers = [f"drivecap caption, {seconds:.0f} s", "First caption, s", "Times real time", "Peak memory, GB"]
    print(tabulate(table, headers, "github", floatfmt=".2f"), end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--video", type=Path, help="a video of your own, at least 4 s long")
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        video = args.video or Path(folder) / "drive.mp4"
        if not args.video:
            make_video(video)
        offline(video, Path(folder))  # first, because a child's peak memory starts at its parent's
        one_caption(video, not args.no_peer)


if __name__ == "__main__":
    main()
