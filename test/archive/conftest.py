import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from drivecap_ros.archive.options import Options
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.cli.main import main
from drivecap_ros.outputs.video import OverlayVideo


@pytest.fixture
def make_drive(tmp_path, monkeypatch):
    """Writes a blank video, which costs no detection, and its speeds into the working folder."""
    monkeypatch.chdir(tmp_path)

    def make(name, speed=10.0, seconds=1.2, acceleration=0.0):
        path, times = Path(name), np.arange(round(10 * seconds)) / 10
        path.parent.mkdir(parents=True, exist_ok=True)
        with OverlayVideo(path) as video:
            for t in times:
                video.write(t, np.full((48, 64, 3), 40 + 10 * t % 200, np.uint8), None)
        rows = [f"{t},{max(0, speed + acceleration * t)}\n" for t in times]
        path.with_suffix(".csv").write_text("".join(["t,speed_mps\n", *rows]))
        return path

    return make


@pytest.fixture(scope="session")
def captioner():
    return Captioner()


@pytest.fixture
def drivecap(captioner, monkeypatch, capsys):
    """Runs a command in this process, with one model for all. Gives its status, output and errors."""
    monkeypatch.setattr(Options, "captioner", lambda self: captioner)

    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


@pytest.fixture
def start():
    """Starts a command in a process of its own."""
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    started = []

    def run(*arguments):
        command = [sys.executable, "-m", "drivecap_ros.cli", *arguments]
        started.append(
            subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, stderr=subprocess.PIPE)
        )
        return started[-1]

    yield run
    for process in started:
        process.terminate()
        process.wait()
        process.stderr.close()
