"""Writes a drive as a video with its signal table, and keeps a folder's labels.json."""

from __future__ import annotations

import json
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from .labels import label
from .world import Drive

SIGNAL_RATE = 20


def write_video(path: Path, frames: Iterable[np.ndarray], size: tuple[int, int], rate: float) -> None:
    partial = path.with_suffix(".partial")
    with av.open(str(partial), "w", format="mp4") as container:
        options = {"crf": "21", "preset": "veryfast"}
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="bgr24")))
        container.mux(stream.encode())
    partial.replace(path)


def signal_times(drive: Drive) -> np.ndarray:
    return np.arange(round(drive.duration * SIGNAL_RATE) + 1) / SIGNAL_RATE


def write_signals(path: Path, drive: Drive) -> None:
    """Course is a compass bearing, clockwise from north."""
    times = signal_times(drive)
    ego = drive.ego.sample(times)
    table = np.column_stack([times, ego.speed, np.round(90.0 - np.degrees(ego.heading), 4) % 360.0])
    np.savetxt(path, table, ("%.2f", "%.4f", "%.4f"), ",", header="t,speed_mps,course_deg", comments="")


def add_labels(folder: Path, name: str, drive: Drive) -> None:
    """Other clips' entries are kept, so that a folder can be filled over several runs."""
    path = folder / "labels.json"
    clips = json.loads(path.read_text()) if path.exists() else {}
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({**clips, name: label(drive)}, indent=1) + "\n")
    partial.replace(path)
