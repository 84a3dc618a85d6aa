import csv
import json
from pathlib import Path

import av
import numpy as np
import pytest

from drivecap_ros.cli.main import main

START_MS = 1_490_219_002_921
SAID = "The car is stopped", "because the light is red."


class Download:
    """A small raw BDD-X. Each frame's grey level is 20 plus its number, and its top left corner is red."""

    def __init__(self, folder):
        self.folder, self.rows = folder, []
        for name in ("videos", "info"):
            (folder / name).mkdir(parents=True)

    @staticmethod
    def film(path, seconds=6, rate=10, rotated=False):
        with av.open(str(path), "w", options={"movflags": "+faststart"}) as container:
            stream = container.add_stream("libx264", rate=rate, options={"preset": "ultrafast", "qp": "0"})
            stream.codec_context.width, stream.codec_context.height = (64, 96) if rotated else (96, 64)
            if rotated:
                stream.set_display_rotation(90)
            for number in range(round(seconds * rate)):
                image = np.full((64, 96, 3), 20 + number, np.uint8)
                image[:16, :32] = 220, 20, 20
                stored = np.ascontiguousarray(np.rot90(image, -1) if rotated else image)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")))
            container.mux(stream.encode(None))

    def add(self, name, spans, split="train", fixes=((5.0, 90.0),) * 7, **film):
        self.label(name, spans, split)
        self.film(self.folder / "videos" / f"{name}.mov", **film)
        if fixes is not None:
            locations = [
                {"timestamp": START_MS + 1000 * second, "speed": speed, "course": course}
                for second, (speed, course) in enumerate(fixes)
            ]
            info = {"startTime": START_MS, "locations": locations}
            (self.folder / "info" / f"{name}.json").write_text(json.dumps(info))

    def label(self, name, spans, split="train"):
        """A span is its start and end, and may have sentences of its own."""
        cells = [cell for span in spans for cell in (*span, *SAID)[:4]]
        self.rows.append([f"https://example.org/train/{name}.mov", *cells])
        parts = "start", "end", "action", "justification"
        header = ["Input.Video", *(f"Answer.{k}{part}" for k in range(1, 16) for part in parts)]
        with (self.folder / "BDD-X-Annotations_v1.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *self.rows])
        with (self.folder / f"{split}.txt").open("a") as file:
            print(f"{len(self.rows)}_{name}", file=file)


@pytest.fixture
def download(tmp_path):
    return Download(tmp_path / "download")


@pytest.fixture
def bags(tmp_path):
    return tmp_path / "bags"


@pytest.fixture
def convert(bags, capsys):
    """Runs the command, and gives what it printed."""

    def run(source, *options, status=0):
        assert main(["convert", str(source), str(bags), *options]) == status
        return "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def stamps():
    """Gives the size and time of every file under a folder."""
    return lambda folder: {
        path: (path.stat().st_size, path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
        if path.is_file()
    }
