"""The adapt model's speed against the authors' algorithm, on generated weights of the published size.

    python -m benchmarks.adapt [WAY...]     ways such as openvino:fp32, torch:auto or tensorrt:fp16
    python -m benchmarks.adapt --gpu        latency and throughput; needs only torch and NumPy

The caption is the golden case clip1: 32 frames and 14 tokens. The weights go to the cache folder.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np

from drivecap_ros.captioning.clip_narrator import ClipNarrator
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import AdaptConfig
from drivecap_ros.runtime.cache import cache_folder
from drivecap_ros.runtime.runtime import Runtime

CAPTION_GFLOP = 719  # of the matrix products in encoder, video layers and cached steps


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def plain_attention(query, key, value, bias=None, dropout=0.0):
    import torch

    scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
    return torch.dropout((scores if bias is None else scores + bias).softmax(-1), dropout, True) @ value


def baseline(checkpoint, clip):
    """Float32, eager, plain attention, and the whole sequence again for every token. No control head."""
    from tools.synthetic_adapt import authors_caption

    model = checkpoint.load()
    with mock.patch("torch.nn.functional.scaled_dot_product_attention", plain_attention):
        runs = [timed(lambda: authors_caption(model, checkpoint.vocabulary, clip)) for _ in range(2)]
    return min(seconds for seconds, _ in runs), runs[0][1][0]


def peak_gflops():
    """The best that one large float32 matrix product reaches here."""
    square = np.ones((4096, 4096), np.float32)
    return 2 * 4096**3 / 1e9 / min(timed(lambda: square @ square)[0] for _ in range(5))


def measure(checkpoint, clip, way, repeats, batch=1):
    def load():
        runtime = Runtime(*way.split(":"))
        return runtime, ClipNarrator(checkpoint, runtime, batch)

    load_seconds, (runtime, narrator) = timed(load)
    clips, rows, ids = np.stack([clip] * batch), [], None
    for _ in range(repeats + 1):  # the first warms up
        # A GPU returns before the encoder is done, so there only the sum means anything.
        encoder, tokens = timed(lambda: narrator.encode(clips))
        text, told = timed(lambda: narrator.tell(tokens))  # noqa: B023
        control, _ = timed(lambda: narrator.signals(tokens))  # noqa: B023
        rows.append((encoder + text, encoder, control))
        ids = list(told[-1].ids)
    seconds = map(median, zip(*rows[1:], strict=True))
    return {
        "way": str(runtime),
        "batch": batch,
        **dict(zip(("caption_s", "encoder_s", "control_s"), seconds, strict=True)),
        "load_s": load_seconds,
        "peak_gb": int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9,
        "ids": ids,
    }


def compile_graphs(checkpoint, way):
    ClipNarrator(checkpoint, Runtime(*way.split(":")))


def afresh(function, *arguments):
    """In a new process, so that its start and its memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(row, expected):
    row["golden_ids"] = row.pop("ids") == expected
    print(json.dumps({k: round(v, 4) if isinstance(v, float) else v for k, v in row.items()}), flush=True)


def main():
    from tools import synthetic_adapt as synthetic

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ways", nargs="*", metavar="WAY")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--batch", type=int, default=32, help="for --gpu")
    args = parser.parse_args()

    path = cache_folder() / "synthetic" / "model.bin"
    path = path if path.is_file() else synthetic.write(path.parent, 32)
    checkpoint = AdaptCheckpoint(path, AdaptConfig(), synthetic.nameless_vocabulary())
    clip, expected = synthetic.clip(1, 32), synthetic.cases(32)["clip1"]["ids"]
    if args.gpu:
        if Runtime("torch").device != "cuda":
            parser.error("torch finds no GPU")
        for way in args.ways or ["torch:auto"]:
            for batch in 1, args.batch:
                row = afresh(measure, checkpoint, clip, way, 20, batch)
                report({**row, "clips_a_second": batch / row["caption_s"]}, expected)
        return

    ways = args.ways or ["openvino:fp32", "auto:auto", "torch:fp32"]
    for way in ways:
        afresh(compile_graphs, checkpoint, way)
    slow, ids = afresh(baseline, checkpoint, clip)
    peak = afresh(peak_gflops)
    report({"way": "baseline", "caption_s": slow, "fp32_peak_gflops": peak, "ids": ids}, expected)
    for way in ways:
        row = afresh(measure, checkpoint, clip, way, 3)
        share = CAPTION_GFLOP / row["caption_s"] / peak
        report({**row, "times_faster": slow / row["caption_s"], "share_of_fp32_peak": share}, expected)


if __name__ == "__main__":
    main()
