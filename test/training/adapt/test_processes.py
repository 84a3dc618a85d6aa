"""The commands as a user runs them, on converted videos."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drivecap_ros.cli.main import main

pytestmark = pytest.mark.slow
TRAIN = "-m", "drivecap_ros.cli", "train"
OPTIONS = {
    "cwd": Path(__file__).parents[3],
    "env": os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
}


@pytest.fixture(autouse=True)
def converted(tmp_path):
    """Four drives of two segments. One has no signals, and the sentences differ in length."""
    (raw := tmp_path / "raw").mkdir()
    for number in range(4):
        with av.open(str(raw / f"drive{number}.mp4"), "w") as container:
            stream = container.add_stream("libx264", rate=5, width=128, height=72)
            for image in np.random.default_rng(number).integers(0, 256, (26, 72, 128, 3), np.uint8):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(stream.encode(None))
        captions = f"0,2,The car stops,for a light\n2,4,The car drives{' on' * number},as the road is clear\n"
        (raw / f"drive{number}.captions.csv").write_text("start,end,narration,reasoning\n" + captions)
        if number:
            rows = "".join(f"{t / 2},{t * number / 4},0.1\n" for t in range(11))
            (raw / f"drive{number}.csv").write_text("time_s,speed_mps,yaw_rate_rad_s\n" + rows)
    (raw / "train.txt").write_text("drive0\ndrive1\ndrive2\n")
    (raw / "val.txt").write_text("drive3\n")
    assert main(["convert", str(raw), str(tmp_path / "data"), "--workers", "1"]) == 0


def command(chosen):
    return *TRAIN, f"{chosen.output}.yaml"


def logged(chosen):
    events = EventAccumulator(str(chosen.output / "tensorboard")).Reload()
    return {(tag, e.step): e.value for tag in events.Tags()["scalars"] for e in events.Scalars(tag)}


def test_two_processes_equal_one_with_twice_the_batch(recipe):
    one, two = recipe("one", batch_size=8), recipe("two", batch_size=8, accumulation=2)
    subprocess.run([sys.executable, *command(one)], check=True, **OPTIONS)
    loopback = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback
    subprocess.run([*torchrun, *command(two)], check=True, timeout=300, **OPTIONS)

    # Adam hides a gradient's scale from the weights, but not from its norm.
    assert ("training/gradient_norm", 2) in logged(one)
    assert logged(two) == pytest.approx(logged(one), rel=1e-4)
    alone, shared = (load_file(run.output / "model.safetensors") for run in (one, two))
    differences = torch.cat([(alone[name].float() - shared[name]).abs().flatten() for name in alone])
    print(f"weights differ by {differences.mean():.1e} on average, and at most {differences.max():.1e}")
    # It also magnifies rounding where a gradient is all but zero. A step moves a weight by up to 1e-2.
    assert differences.mean() < 1e-7 and differences.max() < 1e-3


def test_a_killed_run_resumes_to_the_same_weights(recipe, tmp_path):
    model = {"drop_path": 0.2, "heads": vars(recipe().model.heads) | {"dropout": 0.1}}
    steady, killed = (recipe(name, model=model, steps=12, save_minutes=0) for name in ("steady", "killed"))
    subprocess.run([sys.executable, *command(steady)], check=True, **OPTIONS)

    with subprocess.Popen([sys.executable, *command(killed)], **OPTIONS) as process:
        # In the middle of a save, with an earlier one on disk.
        while not (any(killed.output.glob("state.*")) and any(killed.output.glob(".drivecap-*"))):
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    resumed = subprocess.run([sys.executable, *command(killed)], check=True, capture_output=True, **OPTIONS)
    assert b"resuming after step" in resumed.stdout
    assert (killed.output / "model.safetensors").read_bytes() == (
        steady.output / "model.safetensors"
    ).read_bytes()
    assert logged(killed) == logged(steady)
    assert not list(killed.output.glob("*.part*"))


@pytest.mark.parametrize("variant", ["signals_as_input", "control_only"])
def test_the_command_line_runs_what_was_trained(recipe, tmp_path, monkeypatch, variant):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    chosen = recipe(base=f"adapt/{variant}.yaml", frozen_stages=1, model={"positions": True})
    assert main(["train", f"{chosen.output}.yaml"]) == 0

    def captioned(backend, *more):
        video, output = tmp_path / "raw" / "drive3.mp4", tmp_path / f"{backend}{len(more)}.jsonl"
        options = "--model", str(chosen.output), "--backend", backend, "--precision", "fp32", "--whole"
        assert main(["caption", str(video), *options, *more, "-o", str(output)]) == 0
        return json.loads(output.read_text())

    compiled, plain = captioned("openvino"), captioned("torch")
    assert compiled["narration"] == plain["narration"]
    if variant == "control_only":
        assert compiled["control"]["speed"] == pytest.approx(plain["control"]["speed"], abs=1e-3)
    else:
        assert compiled["confidence"] == pytest.approx(plain["confidence"], abs=1e-3)
    assert main(["export", str(tmp_path / "graphs"), "--model", str(chosen.output)]) == 0
