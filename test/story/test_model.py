import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import Checkpoint, write_weights
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.config import Sources, StoryConfig
from drivecap_ros.story.decoder import SnippetMemory
from drivecap_ros.story.layers import Attention
from drivecap_ros.story.model import StoryModel, cropped
from drivecap_ros.story.paragraph import narrate
from drivecap_ros.story.snippets import likeliest, overlap, snippets_of, span_of

CONFIG = StoryConfig(features=5, labels=3, width=16, heads=2, layers=2, max_words=7, max_sentences=4)
VOCABULARY = Vocabulary.of(["pick up the mug and wash it"], 1)
SNIPPET = torch.tensor([[0, 0, 1, 1, 1, 0.0]])


@pytest.fixture
def model():
    torch.manual_seed(0)
    return StoryModel(CONFIG, VOCABULARY).eval().requires_grad_(False)


def outputs(model, frames, mask, snippet, context):
    video = model.embed(frames, mask)
    labels = model.predict(video, snippet, context)
    words = model.decoder(model.encode(video, snippet, labels, context), snippet, torch.tensor([[5, 6, 7]]))
    selected = model.select(video, mask, snippet, context)[:, :6]
    return selected, labels, words, model.ends(video, mask, snippet, context)


def test_padding_and_cropping_change_nothing(model):
    frames, context = torch.randn(1, 9, 5), torch.randn(1, 3, 384)
    plain = outputs(model, frames[:, :6], torch.ones(1, 6), SNIPPET, context)
    mask, snippet = (torch.nn.functional.pad(each, (0, 3)) for each in (torch.ones(1, 6), SNIPPET))
    torch.testing.assert_close(outputs(model, frames, mask, snippet, context), plain, atol=1e-4, rtol=0)

    clip, inside = cropped(model.embed(frames, mask), snippet)
    encoded = model.encode(clip, inside, model.predict(clip, inside, context), context)
    assert clip.shape[1] == 3
    torch.testing.assert_close(model.decoder(encoded, inside, torch.tensor([[5, 6, 7]])), plain[2])


@pytest.mark.parametrize("part", range(3))
def test_each_part_of_the_context_reaches_every_output(model, part):
    inputs, context = (torch.randn(1, 6, 5), torch.ones(1, 6), SNIPPET), torch.zeros(1, 3, 384)
    without = outputs(model, *inputs, context)
    context[0, part] = 1
    assert not any(map(torch.allclose, outputs(model, *inputs, context), without))


def test_writing_word_by_word_agrees_with_the_one_pass_of_training(model):
    decoder, encoded, tokens = model.decoder, torch.randn(1, 6, 16), torch.tensor([[5, 9, 6, 8]])
    writing = decoder._start(encoded, SNIPPET)
    steps = [decoder._go_on(writing, torch.tensor([[token]])) for token in (VOCABULARY.start, 5, 9, 6)]
    torch.testing.assert_close(torch.cat(steps, 1), decoder(encoded, SNIPPET, tokens), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("add", "erase", "direction"), [(9.0, -99.0, 1), (-99.0, 9.0, -1)])
def test_memory_starts_with_the_first_frames_then_adds_or_erases(add, erase, direction):
    memory, snippet = SnippetMemory(16).requires_grad_(False), torch.ones(1, 4)
    memory.gates.bias[:] = torch.tensor([add, erase])
    strength = memory(torch.randn(1, 5, 16), torch.randn(1, 4, 16), snippet, memory.start(snippet))[0][0]
    assert strength[0].tolist() == [1, 0.75, 0.5, 0.25]
    assert (direction * strength.diff(dim=0)[:, 1:] > 0).all() and 0 <= strength.min() <= strength.max() <= 1


def test_a_strength_is_the_same_as_scaling_the_memory():
    attention = Attention(CONFIG).eval()
    x, source, strength, bias = torch.randn(1, 1, 16), torch.randn(1, 4, 16), torch.rand(4), torch.zeros(1)
    scaled = attention(x, attention.keys_values(source * strength[:, None]), bias)
    torch.testing.assert_close(attention(x, attention.keys_values(source), bias, strength), scaled)


def test_commonsense_comes_from_the_sentence_that_was_written(model):
    asked = []

    def context_of(sentences):
        asked.append(list(sentences))
        return np.zeros((len(sentences), 3, 384), np.float32)

    videos = [np.ones((length, 5), np.float32) for length in (6, 3)]
    spans = [snippets_of([(0, 2), (2, 4), (4, 6)], 6, 6), snippets_of([(0, 1), (1, 3)], 3, 3)]
    first, second = narrate(model, videos, context_of, spans)
    assert asked == [[first[0].text, second[0].text], [first[1].text]]
    assert [span_of(told.snippet, 3) for told in second] == [(0, 1), (1, 3)]

    model.ender.rest[-1].bias[:] = -99  # never the last, so only the limits end it
    for paragraph in narrate(model, videos, context_of):
        starts = [told.snippet.argmax() for told in paragraph]
        assert 1 <= len(paragraph) <= 4 and starts == sorted(starts) and all(told.text for told in paragraph)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=8), st.data())
def test_the_likeliest_snippet_is_the_best_of_all(logits, data):
    earliest, frames = data.draw(st.integers(0, len(logits) - 1)), len(logits)
    snippet = likeliest(np.array(logits, np.float32), earliest)
    start, end = map(round, span_of(snippet, frames))
    best = max(sum(logits[a:b]) for a in range(earliest, frames) for b in range(a + 1, frames + 1))
    assert start >= earliest and snippet.sum() == end - start and sum(logits[start:end]) == best


def test_every_span_has_a_frame():
    expected = [[0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert snippets_of([(2, 6), (4.2, 4.2), (8, 8)], 8, 4).tolist() == expected
    assert (overlap((0, 2), (1, 4)), overlap((1, 1), (1, 1))) == (0.25, 0)


def test_a_checkpoint_keeps_weights_sources_and_arrays(model, tmp_path):
    sources = Sources(implicit="neo", instructed="flan")
    saved = StoryCheckpoint(
        tmp_path / "model.safetensors", CONFIG, VOCABULARY, sources, ("a", "b", "c"), {"n": 1}
    )
    saved.save(model, {"table": np.eye(2, dtype=np.float16)})
    opened = StoryCheckpoint.open(tmp_path)
    assert replace(opened, vocabulary=VOCABULARY) == saved and opened.sources.comet == ""
    assert opened.vocabulary.tokens == VOCABULARY.tokens and opened.array("table").tolist() == [
        [1, 0],
        [0, 1],
    ]
    torch.testing.assert_close(opened.load().state_dict(), model.state_dict())

    with pytest.raises(DrivecapError, match="a story model, which cannot caption"):
        Checkpoint.open(tmp_path)
    with pytest.raises(DrivecapError, match="needs a story model"):
        StoryCheckpoint.open("grounded")
    with safe_open(saved.path, "numpy") as file:
        header = json.loads(file.metadata()["drivecap"])
    write_weights(saved.path, model.state_dict(), json.dumps(header | {"format_version": 2}))
    with pytest.raises(DrivecapError, match="newer drivecap"):
        StoryCheckpoint.open(tmp_path)
    saved.path.write_bytes(b"junk")
    with pytest.raises(DrivecapError, match="damaged"):
        StoryCheckpoint.open(tmp_path)
