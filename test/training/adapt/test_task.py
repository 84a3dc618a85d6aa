"""The adapt task, from a recipe to a model that captions."""

import itertools
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.captioning.adapt_captioner import signals_at
from drivecap_ros.captioning.captioner import Captioner, open_checkpoint
from drivecap_ros.captioning.clip_narrator import ClipNarrator
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Action, Frame, Motion, Window
from drivecap_ros.model.config import AdaptConfig
from drivecap_ros.model.word_pieces import WordPieces
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.training.adapt import text
from drivecap_ros.training.adapt.losses import Batch, Example
from drivecap_ros.training.adapt.start import starting_point
from drivecap_ros.training.trainer import train

pytestmark = pytest.mark.usefixtures("made_up_clips")
VARIANTS = sorted(
    f"adapt/{path.name}" for path in (Path(__file__).parents[3] / "config/adapt").glob("*.yaml")
)
WORDS = WordPieces.whole_words(["a b c"])


def window(clip, motion=None):
    times = np.linspace(0, 5, len(clip.frames))
    return Window(5.0, tuple(map(Frame, times, clip.frames)), motion)


def test_it_learns_from_pixels_and_frozen_stages_run_once(recipe, made_up_clips):
    settings = {"frozen_stages": 4, "objective": "every_word", "control_weight": 1, "validate_every": 30}
    captioner = Captioner(train(recipe(steps=60, **settings)), backend="torch")
    stopping, driving = (captioner.caption(window(made_up_clips(None, "val", 4, 64)[i])) for i in (0, 1))
    assert (stopping.narration, stopping.reasoning) == ("the car stops", "because the light is red.")
    assert (driving.narration, driving.reasoning) == ("the car drives down the road", "as it is clear")
    assert (stopping.control.speed[-1], driving.control.speed[-1]) == pytest.approx((0, 2), abs=0.2)

    reads = made_up_clips.reads
    train(recipe("again", **settings))
    assert made_up_clips.reads == reads
    recipe("other_weights", seed=1, **settings).task()
    assert made_up_clips.reads == reads + 8


@pytest.mark.parametrize(
    ("base", "model"),
    [
        *(pytest.param(base, {}, marks=[pytest.mark.slow] * ("16" in base)) for base in VARIANTS),
        pytest.param("adapt.yaml", {"frames": 32}, marks=pytest.mark.slow),
        ("adapt.yaml", {"sees_padding": True, "video_mask": "hard", "side": 96, "positions": True}),
    ],
)
def test_every_variant_trains_and_decodes_as_it_was_trained(recipe, made_up_clips, base, model):
    chosen = recipe(base=base, model=model, steps=1)
    checkpoint = open_checkpoint(train(chosen))
    config, vocabulary, trained = checkpoint.config, checkpoint.vocabulary, checkpoint.load()
    assert config == chosen.model
    clip = made_up_clips(None, "val", config.frames, config.side)[1]
    caption = Captioner(checkpoint.path, backend="torch").caption(window(clip))
    assert bool(caption.control and caption.control.speed) == ("speed" in config.signals)
    assert bool(caption.control and caption.control.heading_change) == ("course" in config.signals)
    if not config.sentences:
        assert (caption.narration, caption.reasoning, caption.action) == ("", "", Action.UNKNOWN)
        return

    # Decoding is led through the true text, and must give it the probability that training does.
    rows = text.plain_rows([getattr(clip, name) for name in config.sentences], config, vocabulary)
    targets, scores, runtime = {row.slot: row.target for row in rows}, {}, Runtime("torch", "fp32")

    def led(step, *inputs):
        cache, logits, best_scores, best_ids, end = step(*inputs)
        if slot := int(inputs[1][0, -1]):
            best_ids[..., 0] = targets[slot]
            scores[slot] = float(torch.tensor(np.asarray(logits)).log_softmax(-1)[0, 0, targets[slot]])
        return cache, logits, best_scores, best_ids, end

    def load(graph, plain=runtime.load):
        run = plain(graph)
        return (lambda *inputs: led(run, *inputs)) if graph.name == "adapt-step" else run

    runtime.load = load
    narrator = ClipNarrator(checkpoint, runtime)
    (told,) = narrator.tell(narrator.encode(clip.frames[None]), clip.signals[None])
    assert told.narration == ("the car drives down the road" if "narration" in config.sentences else "")
    assert told.reasoning == ("as it is clear" if "reasoning" in config.sentences else "")
    batch = Batch.of([Example(clip.frames, clip.signals, text.every_word(rows, vocabulary))], config)
    with torch.no_grad():
        assert float(batch.losses(trained)["caption"]) == pytest.approx(-sum(scores.values()), abs=1e-4)


def test_signals_as_input_come_from_the_windows_motion(recipe, made_up_clips, caplog):
    path = train(recipe(base="adapt/signals_as_input.yaml", steps=1))
    captioner, clip = Captioner(path, backend="torch"), made_up_clips(None, "val", 4, 64)[0]
    assert captioner.spec.motion_seconds > 5
    motion = Motion(np.array([0.0, 5]), np.array([3.0, 9]), np.radians([0.0, -30]))
    assert signals_at(np.linspace(0, 5, 4), motion).tolist() == [[0, 3], [10, 5], [10, 7], [10, 9]]
    measured = captioner.caption(window(clip, motion))
    assert not caplog.text
    assert captioner.caption(window(clip)).confidence != measured.confidence
    assert "reads measured course and speed" in caplog.text


def test_missing_signals_add_nothing(recipe):
    task = recipe().task()
    batch = task.batch(range(6))
    assert task.counts(batch)["control"] == (6 + 4) * 4
    predicted = task.model.control(task.model.encode(batch.video), 4, None)
    loss = task.losses(batch)["control"]
    torch.testing.assert_close(loss, (predicted - batch.control).square().nansum())
    loss.backward()
    assert task.model.project.weight.grad.isfinite().all()


def test_a_signal_that_the_data_never_has_is_refused(recipe, made_up_clips, monkeypatch):
    monkeypatch.setattr(made_up_clips, "signals", lambda *_: np.float32([[np.nan, 1]] * 4))
    with pytest.raises(DrivecapError, match="no training segment has course"):
        recipe().task()


@given(st.integers(0, 20), st.integers(0, 20), st.integers(0, 1000))
def test_half_of_the_slots_are_learnt(first, second, seed):
    rows = text.plain_rows(["a " * first, "b " * second], AdaptConfig(sees_padding=False), WORDS)
    masked = text.masked(rows, 0.5, WORDS, np.random.default_rng(seed))
    assert sum(row.target >= 0 for row in masked) == round((min(first, 13) + min(second, 13) + 4) / 2)
    for true, row in zip(rows, masked, strict=True):
        assert (row.target == true.id != WORDS.start) if row.target >= 0 else row.id == true.id


def test_most_learnt_tokens_are_hidden():
    rows, rng = text.plain_rows(["a " * 13], AdaptConfig(), WORDS), np.random.default_rng(0)
    learnt = [row for _ in range(300) for row in text.masked(rows, 1, WORDS, rng) if row.target >= 0]
    by_chance = 0.1 / len(WORDS.tokens)
    assert np.mean([row.id == WORDS.mask for row in learnt]) == pytest.approx(0.8 + by_chance, abs=0.02)
    assert np.mean([row.id == row.target for row in learnt]) == pytest.approx(0.1 + by_chance, abs=0.02)


def test_a_clip_has_one_crop_which_changes_by_epoch(recipe, made_up_clips):
    wide = [clip.frames for clip in map(made_up_clips(None, "train", 4, 64, margin=4).__getitem__, range(6))]
    found = [
        (index, left)
        for video in recipe().task().batch(range(12)).video.numpy()
        for index, left in itertools.product(range(6), range(9))
        if np.array_equal(video, wide[index][:, :, left : left + 64])
    ]
    assert sorted(index for index, _ in found) == sorted([*range(6)] * 2)
    assert len(set(found)) > 6


def test_rates_and_decay_are_the_authors(recipe):
    task = recipe(learning_rate=2e-4).task()
    settings = {id(p): (g["lr"], g["weight_decay"]) for g in task.parameter_groups() for p in g["params"]}
    for name, expected in {
        "swin.norm.weight": (1e-5, 0.2),
        "swin.layers.0.blocks.0.attn.relative_position_bias_table": (1e-5, 0),
        "video_mask": (2e-4, 0.2),
        "caption.layers.0.out_norm.weight": (2e-4, 0),
        "caption.word_head.2.weight": (2e-4, 0),
        "control.decoder.weight": (2e-4, 0.2),
    }.items():
        assert settings[id(task.model.get_parameter(name))] == pytest.approx(expected)


def gradients(chosen):
    torch.manual_seed(0)
    task = chosen.task()
    sum(task.losses(task.batch(range(4))).values()).backward()
    assert all(p.grad is not None for p in task.model.parameters() if p.requires_grad)
    return {name: p.grad for name, p in task.model.named_parameters() if p.grad is not None}


def test_checkpointed_activations_give_the_same_gradients(recipe):
    plain = recipe(model={"drop_path": 0.2})
    saving = plain.model_copy(update={"checkpoint_activations": True})
    torch.testing.assert_close(gradients(saving), gradients(plain), rtol=0, atol=0)


def test_later_stages_learn_from_cached_ones_as_from_pixels(recipe):
    whole, later = gradients(recipe(crop_margin=0)), gradients(recipe(frozen_stages=2))
    assert {name.split(".")[2] for name in later if name.startswith("swin.layers")} == {"2", "3"}
    torch.testing.assert_close(later, {name: whole[name] for name in later}, rtol=0.02, atol=0.02)


def test_frozen_channels_are_dropped_in_training_alone(recipe):
    plain, dropping = (recipe(frozen_stages=4, frozen_dropout=share) for share in (0, 0.9))
    lost = [(gradients(chosen)["project.weight"] == 0).all(0).float().mean() for chosen in (plain, dropping)]
    assert lost[0] == 0 and 0.5 < lost[1] < 0.9
    task = dropping.task()
    task.model.eval()
    batch = task.batch(range(4))
    assert task.losses(batch) == batch.losses(task.model, 4)


def test_frozen_tokens_are_centred_at_each_place(recipe):
    task = recipe(frozen_stages=4, model={"positions": True}).task()
    projected = task.model.project(task.batch(range(task.size)).video.float()) - task.model.project.bias
    assert projected.reshape(-1, 4, 16).mean(0).abs().max() < 1e-4 < projected.std()


def test_fine_tuning_keeps_what_fits(recipe, caplog):
    earlier = open_checkpoint(train(recipe(base="adapt/speed_only.yaml", steps=1)))
    tuning = recipe("tuned", start_from=str(earlier.path), vocabulary="bert", model={"frames": 2})
    before, after = earlier.load().state_dict(), tuning.task().model.state_dict()
    fresh = [name for name in after if not torch.equal(after[name], before[name])]
    assert fresh == ["video_mask", "control.decoder.weight", "control.decoder.bias"]
    assert "video_mask, control.decoder" in caplog.text and "cannot learn" not in caplog.text
    starting_point(tuning, ["The car stops", "The tram stops"])
    assert "1 training sentences have words" in caplog.text and "'The tram stops'" in caplog.text
    other = replace(tuning.model, heads=replace(tuning.model.heads, heads=4))
    with pytest.raises(DrivecapError, match=r"needs these in model: heads\.heads: 2"):
        tuning.model_copy(update={"model": other}).task()


@pytest.mark.slow
def test_what_is_compiled_is_one_graph_with_the_same_gradients(recipe, monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager", fullgraph=True))
    chosen = recipe(model={"swin_depths": [2, 1, 1, 1]}, compile=True, checkpoint_activations=True)
    torch.testing.assert_close(gradients(chosen), gradients(chosen.model_copy(update={"compile": False})))
