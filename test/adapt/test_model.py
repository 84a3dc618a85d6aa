"""The fast forms of the model against plain ones, at a small size."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from drivecap_ros.captioning.adapt_captioner import control_from
from drivecap_ros.captioning.captioner import open_checkpoint
from drivecap_ros.captioning.clip_narrator import ClipNarrator, generate
from drivecap_ros.captioning.text_cache import Prediction
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.config import HIDDEN, SWIN_SIZES, AdaptConfig
from drivecap_ros.model.swin import Stage, VideoSwin, WindowAttention, Windows
from drivecap_ros.runtime.graph import Graph
from drivecap_ros.runtime.runtime import Runtime
from tools import synthetic_adapt as synthetic

CLIPS = np.stack([synthetic.clip(number, 4) for number in (1, 2, 3)])


@pytest.fixture(scope="module")
def vocabulary(small_bin):
    return open_checkpoint(small_bin).vocabulary


def narrator(model, vocabulary, batch=1):
    checkpoint = synthetic.InMemory(Path(), model.config, vocabulary, model, "")
    return ClipNarrator(checkpoint, Runtime("torch", "fp32"), batch)


def plain_block(block, x, shifted):
    """Section by section as Video Swin is described: pad, roll, cut, attend, and undo. x is (t, y, x, C)."""
    grid = x.shape[:3]
    size = [min(a, b) for a, b in zip(grid, (8, 7, 7), strict=True)]
    shift = [shifted * (a > b) * (b // 2) for a, b in zip(grid, (8, 7, 7), strict=True)]
    rolled = F.pad(block.norm1(x), (0, 0, 0, 0, 0, 0, 0, -grid[0] % size[0])).roll(
        [-s for s in shift], (0, 1, 2)
    )
    seen, heads = torch.empty_like(rolled), block.attn.heads
    for corner in itertools.product(*(range(0, a, b) for a, b in zip(rolled.shape, size, strict=False))):
        at = torch.cartesian_prod(*(torch.arange(a, a + b) for a, b in zip(corner, size, strict=True)))
        query, key, value = block.attn.qkv(rolled[tuple(at.T)]).view(-1, 3, heads, 32).permute(1, 2, 0, 3)
        index = ((at[:, None] - at + torch.tensor([7, 6, 6])) * torch.tensor([169, 13, 1])).sum(-1)
        wrapped = at + torch.tensor(shift) >= torch.tensor(rolled.shape[:3])
        bias = block.attn.relative_position_bias_table[index].permute(2, 0, 1)
        scores = query @ key.mT / 32**0.5 + bias - 100 * (wrapped[:, None] != wrapped).any(-1)
        seen[tuple(at.T)] = block.attn.proj((scores.softmax(-1) @ value).transpose(0, 1).flatten(1))
    x = x + seen.roll(shift, (0, 1, 2))[: grid[0]]
    return x + block.mlp["fc2"](F.gelu(block.mlp["fc1"](block.norm2(x))))


@pytest.mark.parametrize("grid", [(1, 14, 14), (3, 7, 7), (10, 14, 14), (16, 7, 7)])
@torch.no_grad()
def test_windows_of_any_frame_count(grid):
    torch.manual_seed(0)
    stage = Stage(np.array(grid), 64, [0.0] * 3, last=True).eval()
    for block in stage.blocks:
        block.attn.relative_position_bias_table.normal_()
    clips = torch.randn(2, *grid, 64)
    expected = clips[1]
    for depth, block in enumerate(stage.blocks):
        expected = plain_block(block, expected, depth % 2)
    torch.testing.assert_close(stage(clips.flatten(1, 3))[1], expected.flatten(0, 2), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("size", "millions"), [("tiny", 27.9), ("small", 49.5), ("base", 87.6)])
def test_swin_sizes(size, millions):
    with torch.device("meta"):
        swin = VideoSwin(2, *SWIN_SIZES[size])
    assert sum(weight.numel() for weight in swin.parameters()) / 1e6 == pytest.approx(millions, abs=0.06)


def test_every_weight_can_learn(small_model):
    model = small_model(drop_path=0.1).train()
    tokens, ids = model.encode(torch.from_numpy(CLIPS)), torch.randint(16, (3, 30))
    states = model.caption(ids, torch.arange(30), None, model.caption.memory(tokens, model.video_bias()))
    (model.caption.word_head(states).square().mean() + model.control(tokens, 4, None).mean()).backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"cross_attention": "none"},
        {"sentences": ("reasoning", "narration"), "sentence_slots": 6},
        {"sentences": ("reasoning",), "video_mask": "none"},
        {"video_mask": "closed"},
    ],
)
@pytest.mark.parametrize("end_bias", [-9, 2])
def test_a_cached_batch_gives_what_each_clip_gives_alone_and_uncached(
    small_model, vocabulary, changes, end_bias
):
    closed = changes.get("video_mask") == "closed"
    model = small_model(**({} if closed else changes))
    model.caption.word_head[3].bias.data[vocabulary.end] = end_bias
    if closed:
        model.video_mask.data.normal_(-2)
    assert model.mask_is_closed() == closed
    batched = narrator(model, vocabulary, 3)
    for clip, told in zip(CLIPS, batched.tell(batched.encode(CLIPS)), strict=True):
        ids, confidence = synthetic.authors_caption(model, vocabulary, clip)
        assert list(told.ids) == ids
        assert told.confidence == pytest.approx(confidence, abs=1e-4)
        first = told.reasoning if model.config.sentences[0] == "reasoning" else told.narration
        assert first == vocabulary.decode(ids[: model.config.sentence_slots])


@pytest.mark.parametrize(
    ("end_slot", "tail"),
    [(14, [3, 2, *[5] * 13, 3]), (27, [3, 2, 3]), (28, [3, 3]), (29, [3, 2])],
)
def test_a_first_sentence_that_ends_late(vocabulary, end_slot, tail):
    class Scripted:
        def predict(self, texts):
            token = vocabulary.end if len(texts[0][0]) == end_slot else 5
            return Prediction(None, np.zeros((1, 1, 1)), np.full((1, 1, 1), token), None)

    (told,) = generate(Scripted(), 1, AdaptConfig(), vocabulary)
    assert list(told.ids) == [vocabulary.start, *[5] * (end_slot - 1), *tail]


def test_a_hard_mask_is_cut_at_one_half(small_model):
    model = small_model(video_mask="hard")
    model.video_mask.data[0, :3] = torch.tensor([-5, 0, -0.01])
    assert model.video_bias()[0, 0, 0, :3].tolist() == [0, 0, HIDDEN]


def test_weights_that_give_no_numbers_are_refused(small_model, vocabulary):
    model = small_model()
    model.project.bias.data[0] = torch.nan
    broken = narrator(model, vocabulary)
    with pytest.raises(DrivecapError, match="no numbers"):
        broken.tell(broken.encode(CLIPS[:1]))


def test_compass_turns_become_anticlockwise_radians_from_now():
    right_turn = {"course": np.array([0.0, 30, 60]), "speed": np.array([3.0, 2, 1])}
    control = control_from(right_turn, [-2, -1, 0])
    assert control.heading_change == pytest.approx((np.pi / 2, np.pi / 3, 0))
    assert (control.offsets, control.speed) == ((-2, -1, 0), (3, 2, 1))
    assert control_from({}, [-1, 0]) is None


def test_openvino_agrees_where_a_window_has_as_many_tokens_as_there_are_heads(tmp_path, monkeypatch):
    class Attend(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.attention, self.windows = WindowAttention(4 * 32), Windows(np.array([1, 2, 2]), False)

        def forward(self, x):
            return (self.attention(x, self.windows),)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.manual_seed(0)
    module, x = Attend(), torch.randn(1, 4, 4 * 32)
    (seen,) = Runtime("openvino", "fp32").load(Graph("attend", "1", lambda: module, (x.numpy(),)))(x.numpy())
    np.testing.assert_allclose(seen, module(x)[0].detach(), atol=1e-5)
