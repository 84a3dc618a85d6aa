import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from drivecap_ros.cli.main import main
from drivecap_ros.outputs.video import OverlayVideo

COMMAND = [sys.executable, "-m", "drivecap_ros.cli"]
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}
TABLE = "t,speed_mps\n" + "".join(f"{k / 10},10\n" for k in range(12))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with 1.2 s of video at a steady 10 m/s."""
    with OverlayVideo(tmp_path / "drive.mp4") as video:
        for k in range(12):
            video.write(k / 10, np.full((360, 640, 3), 100 + k, np.uint8), None)
    (tmp_path / "drive.csv").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.mp4 -o old.jsonl", "absent.mp4: no such file"),
        ("cut.mp4 -o old.jsonl -o new.parquet", "cut.mp4: the video is truncated"),
        ("*.mov -o old.jsonl", "*.mov: no video, bag or folder of frames"),
        ("dr*.mp4 -o drive.mp4", "would replace the input"),
        ("drive.mp4 --workers 2", "the workers of --ray"),
        ("drive.csv", "a table, not a video"),
        ("drive.mp4 --signals absent.csv", "absent.csv: No such file"),
        ("drive.mp4 --signals cut.mp4", "cut.mp4: not a text table"),
        ("drive.mp4 copy.mp4 --signals drive.csv", "belongs to one input"),
        ("drive.mp4 --signals drive.csv --no-signals", "choose only one"),
        ("drive.mp4 --image-topic /camera", "only a bag has topics"),
        ("drive.mp4 --rate 0", "the rate must be"),
        ("drive.mp4 -o ./drive.mp4", "would replace the input"),
        ("drive.mp4 -o link.mp4", "would replace the input"),
        ("drive.mp4 -o copy.mp4", "would replace the input"),
        ("drive.mp4 -o drive.csv", "would replace the signal table"),
        ("drive.mp4 --no-signals -o drive.csv", "would replace the signal table"),
        ("cut.mp4 --signals drive.csv -o bag/../drive.csv", "would replace the signal table"),
        ("bag -o bag/out.csv", "inside the input"),
        ("drive.mp4 -o out.pdf", "ending must be one of"),
        ("drive.mp4 copy.mp4 -o out.srt", "holds one input"),
        ("drive.mp4 -o a.srt -o ./a.srt", "given twice"),
        ("drive.mp4 -o a.srt -o absent/a.vtt", "folder absent does not exist"),
    ],
)
def test_faults_are_one_line_and_come_before_the_model(folder, capsys, arguments, cause):
    video = folder / "drive.mp4"
    (folder / "cut.mp4").write_bytes(video.read_bytes()[:-100])
    (folder / "link.mp4").symlink_to(video)
    os.link(video, folder / "copy.mp4")
    (folder / "old.jsonl").write_text("old")
    (folder / "bag").mkdir()
    (folder / "bag" / "bag_0.db3").touch()
    before = contents(folder)
    assert main(["caption", *arguments.split(), "--model", "absent-model"]) == 1
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert contents(folder) == before


def test_unknown_command(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fly", "drive.mp4"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "invalid choice: 'fly'" in line


def test_the_version_is_the_installed_packages(tmp_path, monkeypatch, capsys):
    (info := tmp_path / "drivecap_ros-9.8.7.dist-info").mkdir()
    (info / "METADATA").write_text("Name: drivecap_ros\nVersion: 9.8.7\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == "drivecap 9.8.7\n"


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0
    assert all(command in run.stdout for command in ("caption", "train", "evaluate"))
    assert "numpy" not in run.stderr


def test_every_format_in_one_run(folder, capsys):
    endings = "jsonl", "csv", "srt", "vtt", "mp4", "html", "db3", "mcap"
    assert main(["caption", "drive.mp4", *(f"--output=out.{ending}" for ending in endings)]) == 0
    assert capsys.readouterr().out == ""
    records = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]
    assert [(r["source"], r["t"], r["action"]) for r in records] == [
        ("drive.mp4", t, "cruising") for t in (0.5, 1)
    ]
    for ending in "csv", "srt", "vtt":
        assert records[0]["narration"] in (folder / f"out.{ending}").read_text()
    report = (folder / "out.html").read_text("utf-8")
    assert f'"narration">{records[0]["narration"].capitalize()}<' in report
    assert ">The car " in report.partition("<h2>Story</h2>")[2].partition("</section>")[0]
    for ending in "db3", "mcap":
        with AnyReader([folder / f"out.{ending}"]) as bag:
            rows = bag.messages(bag.topics["/drivecap/caption"].connections)
            captions = [bag.deserialize(data, connection.msgtype) for connection, _, data in rows]
        assert [(c.t, c.narration) for c in captions] == [(r["t"], r["narration"]) for r in records]
    with av.open("out.mp4") as container:
        frames = [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    assert [frame[300:].min() < 60 and frame[300:].max() > 200 for frame in frames] == [True] * 12


def test_several_whole_inputs_and_a_rerun_beside_our_own_table(folder):
    shutil.copy("drive.mp4", "other.mp4")
    for _ in range(2):
        assert main(["caption", "drive.mp4", "other.mp4", "--whole", "-o", "other.csv"]) == 0
        rows = [line.split(",") for line in (folder / "other.csv").read_text().splitlines()[1:]]
        assert [(row[0], row[7]) for row in rows] == [("drive.mp4", "10.0"), ("other.mp4", "")]


def test_timeline_prints_changes_only(folder, capsys):
    assert main(["caption", "drive.mp4"]) == 0
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("   0.5 s  ")
    assert "[36 km/h; in 2 s: " in line


def test_closed_pipe_is_quiet(folder):
    with subprocess.Popen(
        [*COMMAND, "caption", "drive.mp4"], env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interruption_leaves_the_old_output(folder, demo_bag, number):
    (folder / "out.jsonl").write_text("old")
    before = contents(folder)
    with subprocess.Popen(
        [*COMMAND, "caption", demo_bag, "-o", "out.jsonl", "-o", "out.mp4"],
        env=ENVIRONMENT | {"TMPDIR": str(folder)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        while process.poll() is None and not list(folder.rglob("*.part")):
            time.sleep(0.05)
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert contents(folder) == before
