"""The authors' file in its variants, and our own format."""

import argparse
import json
import os
import sys
import types
from dataclasses import replace

import pytest
import torch

from drivecap_ros.captioning.captioner import open_checkpoint
from drivecap_ros.cli.main import main
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import AdaptCheckpoint, Checkpoint, from_header
from drivecap_ros.model.config import AdaptConfig
from drivecap_ros.model.vocabulary import SPECIAL
from drivecap_ros.model.word_pieces import WordPieces


def same(checkpoint, model):
    expected = model.config if model.control else replace(model.config, heads=checkpoint.config.heads)
    assert checkpoint.config == expected
    torch.testing.assert_close(checkpoint.load().state_dict(), model.state_dict(), rtol=0, atol=0)


def with_options(path, options):
    (log := path.parent.parent / "log").mkdir(exist_ok=True)
    (log / "args.json").write_text(json.dumps(options))
    return path


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, None),
        ({"frames": 2}, None),
        ({"signals": ("course",)}, None),
        ({"signals": ("speed",)}, {"signal_types": ["speed"]}),
        ({}, {"signal_types": ["speed", "course"]}),
        ({}, {"signal_types": ["course"]}),
        ({"signals": ()}, None),
        ({"video_mask": "hard"}, {"sparse_mask_soft2hard": True}),
        ({"video_mask": "none"}, {"learn_mask_enabled": False, "max_num_frames": 4}),
        ({"sentences": ("reasoning", "narration")}, {"use_swap_cap": True}),
        ({"sentences": ("narration",)}, {"use_sep_cap": False}),
        ({"sentences": ("reasoning",)}, {"use_sep_cap": False, "train_yaml": "BDDX_exp/training.yaml"}),
        ({"cross_attention": "none"}, {"attn_mask_type": "learn_without_crossattn"}),
        ({"cross_attention": "swapped"}, {"attn_mask_type": "learn_with_swap_crossattn"}),
        ({"sentence_slots": 20}, {"max_gen_length": 20}),
    ],
)
def test_variants(small_model, publish, tmp_path, changes, options):
    model = small_model(**changes)
    path = publish(model, tmp_path / "checkpoint", {"expand_car_info.weight": torch.zeros(32, 4)})
    same(open_checkpoint(with_options(path, options) if options else path), model)


def test_float32_and_a_folder(small_model, publish, tmp_path):
    model = small_model()
    same(open_checkpoint(publish(model, tmp_path / "a", dtype=torch.float32).parent), model)


@pytest.mark.parametrize("kind", ["EasyDict", "Namespace"])
def test_pickled_options_count_unless_there_is_json(small_model, publish, tmp_path, monkeypatch, kind):
    path = publish(small_model(), tmp_path / "a")
    assert open_checkpoint(path).config.video_mask == "soft"
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "easydict", module := types.ModuleType("easydict"))
        module.EasyDict = type("EasyDict", (dict,), {"__module__": "easydict"})
        values = {"sparse_mask_soft2hard": True, "device": torch.device("cuda")}
        options = module.EasyDict(values) if kind == "EasyDict" else argparse.Namespace()
        vars(options).update(values)
        torch.save(options, path.with_name("training_args.bin"))
    assert open_checkpoint(path).config.video_mask == "hard"
    assert open_checkpoint(with_options(path, {})).config.video_mask == "soft"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fc.bias": None}, "missing: fc.bias"),
        ({"fc2.bias": torch.zeros(1)}, "unexpected: fc2.bias"),
        ({"fc.bias": torch.zeros(3)}, r"wrong shape: fc.bias \(3,\) instead of \(32,\)"),
        ({"learn_vid_att.weight": None}, "no learn_vid_att.weight"),
        ({"learn_vid_att.weight": torch.zeros(100 * 100, 1)}, "wrong shape: learn_vid_att.weight"),
        ({"epoch": 3}, "not named tensors: epoch"),
    ],
)
def test_keys_that_do_not_fit_are_named(small_model, publish, tmp_path, changes, cause):
    with pytest.raises(DrivecapError, match=cause):
        open_checkpoint(publish(small_model(), tmp_path / "a", changes)).load()


def test_signals_as_an_input(small_model, publish, tmp_path):
    model = small_model(signals=(), input_signals=("course", "speed"))
    same(open_checkpoint(with_options(publish(model, tmp_path / "a"), {"use_car_sensor": True})), model)


def test_control_alone_is_saved_with_a_caption_head_that_is_left_out(small_model, publish, tmp_path):
    model = small_model(video_mask="none")
    options = {"only_signal": True, "learn_mask_enabled": True, "max_num_frames": 4}
    loaded = open_checkpoint(with_options(publish(model, tmp_path / "a"), options)).load()
    assert (loaded.config.sentences, loaded.caption) == ((), None)
    torch.testing.assert_close(loaded.control.state_dict(), model.control.state_dict(), rtol=0, atol=0)


def test_a_file_of_format_1_has_the_papers_settings():
    header = json.loads(AdaptCheckpoint(None, AdaptConfig(), WordPieces(SPECIAL)).header())
    for added in "side", "input_signals", "positions", "sees_padding":
        del header["config"][added]
    assert from_header(None, json.dumps(header | {"format_version": 1})).config == AdaptConfig()
    with pytest.raises(DrivecapError, match="newer"):
        from_header(None, json.dumps(header | {"format_version": 3}))


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"fc.bias": MakesFolder()}, tmp_path / "model.bin")
    with pytest.raises(DrivecapError, match=r"would run \w+\.mkdir"):
        open_checkpoint(tmp_path / "model.bin")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("keep", [0, 100, -100])
def test_a_truncated_file_is_refused(small_bin, tmp_path, keep):
    (tmp_path / "model.bin").write_bytes(small_bin.read_bytes()[:keep])
    with pytest.raises(DrivecapError, match="damaged"):
        open_checkpoint(tmp_path / "model.bin")


def test_conversion_keeps_everything(small_model, publish, tmp_path):
    model = small_model(video_mask="hard")
    path = with_options(publish(model, tmp_path / "a"), {"sparse_mask_soft2hard": True})
    ours = tmp_path / "adapt.safetensors"
    assert main(["export", str(ours), "--model", str(path)]) == 0
    same(open_checkpoint(ours), model)
    assert open_checkpoint(ours).vocabulary.tokens == open_checkpoint(path).vocabulary.tokens
    assert ours.stat().st_size < path.stat().st_size
    with pytest.raises(DrivecapError, match="needs a grounded model"):
        Checkpoint.open(ours)
