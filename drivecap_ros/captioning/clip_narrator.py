"""Runs the adapt model as its authors do: clips in, greedy sentences and control signals out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from drivecap_ros.captioning.decoding import Decoder, Search, Sentence, mean_probability, run
from drivecap_ros.captioning.text_cache import ABSENT, StepLayout, TextCache, Tokens
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import SIGNALS, AdaptConfig
from drivecap_ros.model.word_pieces import WordPieces
from drivecap_ros.runtime.graph import Graph, Int8, Resident, Runner
from drivecap_ros.runtime.memory import release_memory
from drivecap_ros.runtime.runtime import Runtime

if TYPE_CHECKING:
    from torch import nn

    from drivecap_ros.model.heads import CaptionHead

# A processor's step is bound by reading the weights up to about this many tokens. A GPU takes all padding.
_FEED = {"cpu": 3, "cuda": 15}
_PAN = 3  # pixels a frame, in made-up clips


@dataclass(frozen=True)
class Told:
    ids: Tokens
    """Every slot, as the authors' code gives them."""
    narration: str
    reasoning: str
    confidence: float


class ClipNarrator:
    """Takes `batch` clips at a time, which never affect each other. Has no memory of earlier calls."""

    def __init__(self, checkpoint: AdaptCheckpoint, runtime: Runtime, batch: int = 1) -> None:
        self.config, self._vocabulary = checkpoint.config, checkpoint.vocabulary
        layout = _layout(self.config, batch, runtime.device)
        self._runners = _load(checkpoint, layout, runtime)
        if self.config.sentences:
            self._decoder = Decoder(layout, self._runners["step"], self._vocabulary)
        release_memory()

    def encode(self, clips: np.ndarray) -> Resident:
        """(batch, frames, side, side, 3) 8-bit RGB -> the tokens that both heads read."""
        return self._runners["encode"](clips)[0]

    def signals(self, tokens: Resident) -> dict[str, np.ndarray]:
        """Each control signal that the model has, (batch, frames), in the authors' units."""
        if not self.config.signals:
            return {}
        values = self._runners["control"](tokens)[0]
        return {name: values[..., i] for i, name in enumerate(self.config.signals)}

    def tell(self, tokens: Resident, signals: np.ndarray | None = None) -> list[Told]:
        """`signals` (batch, frames, 2) are measured ones, NaN where missing, for a model that reads them."""
        if not self.config.sentences:
            return [Told((), "", "", 0.0)] * tokens.shape[0]
        readings = _readings(self.config, tokens.shape[0], signals)
        text = self._decoder.start(self._runners["prefill"](tokens, *readings)[0])
        return generate(text, tokens.shape[0], self.config, self._vocabulary)


def generate(text: TextCache, clips: int, config: AdaptConfig, vocabulary: WordPieces) -> list[Told]:
    """Greedy decoding with the authors' quirk that the first sentence may run on."""
    slots = config.sentence_slots
    limit = slots * len(config.sentences)

    def padded(ids: Tokens, length: int) -> Tokens:
        return ids + (vocabulary.pad if config.sees_padding else ABSENT,) * (length - len(ids))

    rows: list[Tokens] = [()] * clips
    sentences: list[list[Sentence]] = [[] for _ in rows]
    for first_slot in range(0, limit, slots):
        rows = [
            (*padded(row, first_slot), vocabulary.start) if not row or row[-1] == vocabulary.end else row
            for row in rows
        ]
        for clip, found in enumerate(run(text, [Search(vocabulary, row, limit) for row in rows])):
            sentences[clip] += found
            rows[clip] += found[0].ids if found else ()

    told = []
    for row, chosen in zip(rows, sentences, strict=True):
        ids = (*row[:-1], vocabulary.end) if len(row) == limit else padded(row, limit)
        ids = tuple(vocabulary.pad if token == ABSENT else token for token in ids)
        parts = dict(zip(config.sentences, map(vocabulary.decode, (ids[:slots], ids[slots:])), strict=False))
        told.append(
            Told(ids, parts.get("narration", ""), parts.get("reasoning", ""), mean_probability(*chosen))
        )
    return told


def _readings(config: AdaptConfig, batch: int, signals: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """The prefill graph's second input, if it has one."""
    if signals is None:
        signals = np.full((batch, config.frames, len(SIGNALS)), np.nan)
    return (config.readings(signals),) if config.input_signals else ()


def _panned(scene: np.ndarray, frames: int, batch: int) -> np.ndarray:
    """Clips that slide across a scene, each from another start."""
    wide, side = np.tile(scene, (1, 2, 1)), len(scene)
    lefts = _PAN * (np.arange(batch)[:, None] + np.arange(frames)) % side
    return np.array([[wide[:, left : left + side] for left in row] for row in lefts])


def _probe_scene(side: int) -> np.ndarray:
    random = np.random.RandomState(0)
    blocks = random.randint(0, 224, (side // 16, side // 16, 3)).repeat(16, 0).repeat(16, 1)
    return (blocks + random.randint(0, 32, blocks.shape)).astype(np.uint8)


def _layout(config: AdaptConfig, batch: int, device: str) -> StepLayout:
    # Where the first sentence sees the second, it has been written before there is one.
    cross = config.cross_attention == "forward"
    memory = config.tokens + len(config.input_signals)
    return StepLayout(config.heads, memory, 1, _FEED[device], batch, config.sentence_slots, cross)


def _load(checkpoint: AdaptCheckpoint, layout: StepLayout, runtime: Runtime) -> dict[str, Runner]:
    runners: dict[str, Runner] = {}
    for part, graph in _graphs(checkpoint, layout, runners).items():
        # A processor's half is bfloat16, whose logits are too coarse for close choices.
        half = part != "step" or runtime.device == "cuda"
        runners[part] = runtime.load(replace(graph, allow_half=half))
    return runners


def _graphs(checkpoint: AdaptCheckpoint, layout: StepLayout, loaded: dict[str, Runner]) -> dict[str, Graph]:
    """In the order of loading: a graph's probe is what those before it, in `loaded`, make of a clip."""
    config, vocabulary, key = checkpoint.config, checkpoint.vocabulary, checkpoint.fingerprint()
    model, readings = cache(checkpoint.load), _readings(config, layout.clips)

    def module(part: str) -> Callable[[], nn.Module]:
        def build() -> nn.Module:
            from drivecap_ros.model.graph_modules import Encode, Prefill, Signals

            return {"encode": Encode, "prefill": Prefill, "control": Signals}[part](model())

        return build

    def caption_head() -> CaptionHead:
        head = model().caption
        assert head is not None
        return head

    def clips() -> tuple[np.ndarray]:
        return (_panned(_probe_scene(config.side), config.frames, layout.clips),)

    @cache
    def calibration() -> list[tuple[np.ndarray]]:
        from drivecap_ros.perception.calibration import calibration_images

        scenes = calibration_images(config.side, config.side)[::3]
        return [(_panned(scene, config.frames, layout.clips),) for scene in scenes]

    def calibration_tokens() -> list[tuple[np.ndarray, ...]]:
        return [(np.asarray(loaded["encode"](*sample)[0]), *readings) for sample in calibration()]

    @cache
    def tokens() -> tuple[Any, ...]:
        return loaded["encode"](*clips())

    def first_step() -> Sequence[Any]:
        fed: list[Any] = []

        def note(*inputs: Any) -> tuple[None, ...]:
            fed.extend(inputs)
            return (None,) * 5

        memory, empty = loaded["prefill"](*tokens(), *readings)[0], layout.keys_values(layout.places)
        TextCache(layout, note, vocabulary.mask, memory, empty).predict(
            [[(vocabulary.start,)]] * layout.clips
        )
        return fed

    pixels = np.zeros((layout.clips, config.frames, config.side, config.side, 3), np.uint8)
    shared = np.zeros((layout.clips, config.tokens, config.heads.token_width), np.float32)
    graphs = {
        "encode": Graph(
            "adapt-encode",
            key,
            module("encode"),
            (pixels,),
            int8=Int8(calibration, (".*patch_embed.*",), transformer=True, by_default=False),
            probe=clips,
            resident_outputs=(0,),
            output_names=("tokens",),
        ),
    }
    if config.sentences:
        graphs["prefill"] = Graph(
            "adapt-prefill",
            key,
            module("prefill"),
            (shared, *readings),
            int8=Int8(calibration_tokens, transformer=True, by_default=False),
            probe=lambda: (*tokens(), *readings),
            resident_inputs=(0,),
            resident_outputs=(0,),
            output_names=("memory",),
        )
        graphs["step"] = replace(layout.graph("adapt-step", key, caption_head, vocabulary), probe=first_step)
    if config.signals:
        graphs["control"] = Graph(
            "adapt-control",
            key,
            module("control"),
            (shared,),
            probe=tokens,
            resident_inputs=(0,),
            output_names=("signals",),
        )
    return graphs
