"""Against outputs of the authors' code on synthetic weights of the published size."""

import hashlib
from dataclasses import replace
from functools import cache, lru_cache
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from drivecap_ros.captioning.captioner import open_checkpoint
from drivecap_ros.captioning.clip_narrator import ClipNarrator
from drivecap_ros.model.config import HIDDEN
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.training.adapt.losses import Batch, Example
from drivecap_ros.training.adapt.text import Row
from tools import synthetic_adapt as synthetic

LIMIT = 5e-4
CASES = list(synthetic.cases(8))
slow = pytest.mark.slow
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
tensorrt = pytest.mark.skipif(not (torch.cuda.is_available() and find_spec("tensorrt")), reason="no TensorRT")


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=LIMIT)


class Published:
    """The model for one frame count, from a model.bin. Cases share the graphs that they do not change."""

    def __init__(self, frames, folder):
        self.frames, self.facts = frames, synthetic.golden(f"golden_t{frames}")
        self.arrays = np.load(synthetic.GOLDEN / self.facts["arrays"])
        weights = synthetic.weights(frames)
        digest = hashlib.sha256()
        for tensor in weights.values():
            digest.update(tensor.numpy())
        assert digest.hexdigest() == self.facts["weights_sha256"]
        self._base = {name: weights[name] for name in (synthetic.MASK, synthetic.WORD_BIAS)}
        torch.save(weights, folder / "model.bin")
        del weights
        self.checkpoint = open_checkpoint(folder / "model.bin")
        self.model = self.checkpoint.load()
        (folder / "model.bin").unlink()
        self._way, self._loaded, self.logits = None, {}, []

    def choose(self, name):
        case = synthetic.cases(self.frames)[name]
        changed = synthetic.changes(self._base, case)
        self.model.video_mask.data = changed[synthetic.MASK].float().view_as(self.model.video_mask)
        self.model.caption.word_head[3].bias.data = changed[synthetic.WORD_BIAS].float()
        return case

    def narrator(self, name, backend, precision, batch=1):
        case, runtime = self.choose(name), Runtime(backend, precision)
        if self._way != (backend, precision, batch):
            self._way, self._loaded = (backend, precision, batch), {}
        varies = {"adapt-prefill": case.get("mask_fill"), "adapt-step": case["set_bias"]}
        load = runtime.load

        def shared(graph):
            key = f"{self.frames} {varies.get(graph.name)}"
            if self._loaded.get(graph.name, (None,))[0] != key:
                self._loaded[graph.name] = key, load(replace(graph, key=key))
            run = self._loaded[graph.name][1]
            return run if graph.name != "adapt-step" else lambda *inputs: self._noted(run, inputs)

        runtime.load = shared
        checkpoint = synthetic.InMemory(**vars(self.checkpoint), model=self.model, key="")
        return ClipNarrator(checkpoint, runtime, batch)

    def _noted(self, step, inputs):
        outputs = step(*inputs)
        self.logits.append((inputs[1][0, -1], np.asarray(outputs[1])[0, 0]))  # the slot of [MASK], its logits
        return outputs

    def check_logits(self, logits, prefix):
        best = self.arrays[f"{prefix}_top_ids"].astype(int)
        close(np.take_along_axis(logits, best, 1), self.arrays[f"{prefix}_top_logits"])
        close(np.logaddexp.reduce(logits.astype(float), 1), self.arrays[f"{prefix}_logsumexp"])
        close(logits[:, ::509], self.arrays[f"{prefix}_logits_strided"])


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    made = lru_cache(1)(lambda frames: Published(frames, tmp_path_factory.mktemp("golden")))
    yield made
    made.cache_clear()


@cache
def clip(number, frames):
    pixels = synthetic.clip(number, frames)
    assert (
        hashlib.sha256(pixels).hexdigest()
        == synthetic.golden(f"golden_t{frames}")["clip_sha256"][str(number)]
    )
    return pixels[None]


def runs():
    for frames in 8, 32:
        ways = [
            ("torch", "fp32"),
            ("openvino", "fp32"),
            ("auto", "auto"),
            ("torch", "auto"),
            ("tensorrt", "fp32"),
        ]
        for backend, precision in ways:
            for name in CASES:
                # Each further case has other weights, and so costs OpenVINO another compilation.
                quick = precision == "fp32" and (backend != "openvino" or name.startswith("clip"))
                marks = [] if frames == 8 and quick else [slow]
                marks += {("torch", "auto"): [cuda], ("tensorrt", "fp32"): [tensorrt]}.get(
                    (backend, precision), []
                )
                yield pytest.param(frames, backend, precision, name, marks=marks)


def test_stages_and_training_pass(published):
    check_stages_and_training_pass(published(8), "clip2")


@pytest.mark.parametrize(("frames", "backend", "precision", "name"), list(runs()))
def test_case(published, frames, backend, precision, name):
    setup = published(frames)
    case, narrator = synthetic.cases(frames)[name], setup.narrator(name, backend, precision)
    setup.logits.clear()
    tokens = narrator.encode(clip(case["clip"], frames))
    (told,) = narrator.tell(tokens)
    assert list(told.ids) == case["ids"]
    assert (told.narration, told.reasoning) == (case["narration"], case["reasoning"])
    if precision != "fp32":
        return
    close(np.log(told.confidence), case["mean_logprob"])
    setup.check_logits(np.stack(list(dict(setup.logits).values())), f"{name}.step")
    if f"{name}.control" in setup.arrays:
        close(np.asarray(tokens)[0, ::13, ::16], setup.arrays[f"{name}.fc"])
        signals = narrator.signals(tokens)
        close(np.stack([signals["course"][0], signals["speed"][0]], 1), setup.arrays[f"{name}.control"])


@slow
@pytest.mark.parametrize("name", ["clip1", "clip2", "clip3"])
def test_stages_and_training_pass_at_32_frames(published, name):
    check_stages_and_training_pass(published(32), name)


class ProductsInFloat32(torch.overrides.TorchFunctionMode):
    """What bfloat16 hardware computes, at float32's speed: sums are wide, and every result is rounded."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (F.linear, F.scaled_dot_product_attention, torch.Tensor.matmul):
            wide = [arg.float() if torch.is_tensor(arg) else arg for arg in args]
            return function(*wide, **kwargs or {}).to(args[0].dtype)
        return function(*args, **kwargs or {})


@slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("frames", [32, 8])
def test_bfloat16_keeps_the_ids(published, frames, name):
    case = synthetic.cases(frames)[name]
    with ProductsInFloat32():
        narrator = published(frames).narrator(name, "torch", "bf16")
        (told,) = narrator.tell(narrator.encode(clip(case["clip"], frames)))
    assert list(told.ids) == case["ids"]


@slow
def test_rows_that_derail_the_authors_batch_stay_apart(published):
    setup = published(8)
    narrator = setup.narrator("late_sep", "torch", "fp32", batch=3)
    told = narrator.tell(narrator.encode(np.concatenate([clip(number, 8) for number in (1, 2, 3)])))
    assert [list(row.ids) for row in told] == setup.facts["batch_quirk"]["alone"]


@torch.no_grad()
def check_stages_and_training_pass(setup, name):
    case, model, teacher = setup.choose(name), setup.model, setup.facts["teacher"]
    x = model.swin.patch_embed(torch.from_numpy(clip(case["clip"], setup.frames)))
    for index, stage in enumerate(model.swin.layers):
        x = stage(x)
        close(x[0, ::97, ::32], setup.arrays[f"{name}.stage{index}"])
    x = model.swin.norm(x)
    close(x[0, ::13, ::16], setup.arrays[f"{name}.swin"])
    close(x[0].mean(1), setup.arrays[f"{name}.swin_token_mean"])
    close(x[0].mean(0), setup.arrays[f"{name}.swin_channel_mean"])

    tokens, ids = model.project(x), torch.tensor([teacher["input_ids"]])
    hidden = ~(torch.ones(30, 30).tril().bool() & (ids != 0))
    bias = F.pad(HIDDEN * hidden, (tokens.shape[1], 0))
    states = model.caption(ids, torch.arange(30), bias, model.caption.memory(tokens, model.video_bias()))
    logits = model.caption.word_head(states[0])
    setup.check_logits(logits[teacher["scored_positions"]].numpy(), f"{name}.teacher")
    rows = [
        Row(token, slot, teacher["target_ids"][slot] if slot in teacher["masked_positions"] else -1)
        for slot, token in enumerate(teacher["input_ids"])
        if token
    ]
    batch = Batch.of([Example(x[0].numpy(), np.float32(teacher["control_target"]), rows)], model.config)
    means = {name: float(total) / batch.counts()[name] for name, total in batch.losses(model, 4).items()}
    assert means == pytest.approx(case["losses"], abs=LIMIT)
    assert not model.mask_is_closed()
    setup.choose("closed_mask")
    assert model.mask_is_closed()
