"""The model and the vocabulary with which training begins."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import asdict

from torch import nn

from drivecap_ros.captioning.captioner import open_checkpoint
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model import word_pieces
from drivecap_ros.model.adapt import Adapt
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import AdaptConfig
from drivecap_ros.model.word_pieces import WordPieces
from drivecap_ros.training.adapt.encoder_weights import load_encoder
from drivecap_ros.training.adapt.recipe import AdaptRecipe

_log = logging.getLogger(__name__)

_SPREAD, _BERT_WIDTH = 0.02, 768


def starting_point(recipe: AdaptRecipe, sentences: Iterable[str]) -> tuple[Adapt, WordPieces]:
    earlier = open_checkpoint(recipe.start_from) if recipe.start_from else None
    if earlier and not isinstance(earlier, AdaptCheckpoint):
        raise DrivecapError(f"start_from: {earlier.path} is not an adapt model")
    if isinstance(earlier, AdaptCheckpoint) and earlier.config.sentences:
        vocabulary = earlier.vocabulary
        if unknown := [text for text in sentences if vocabulary.unknown in vocabulary.encode(text)]:
            _log.warning(
                "start_from: %d training sentences have words that %s cannot learn to say, such as in %r",
                len(unknown),
                earlier.path,
                unknown[0],
            )
    elif recipe.vocabulary == "bert" and recipe.model.sentences:
        vocabulary = WordPieces.beside(recipe.data / word_pieces.FILE_NAME)
    else:
        vocabulary = WordPieces.whole_words(sentences)

    model = Adapt(recipe.model, len(vocabulary.tokens))
    # As BERT and Swin begin. The authors leave the other parts to torch's defaults.
    _draw_weights(model.swin, _SPREAD)
    if model.caption:  # at BERT's spread, a narrow head would pass almost nothing on
        _draw_weights(model.caption, _SPREAD * (_BERT_WIDTH / recipe.model.heads.width) ** 0.5)
    if isinstance(earlier, AdaptCheckpoint):
        _take_over(model, earlier)
    elif recipe.encoder:
        load_encoder(model.swin, recipe.encoder)
    return model, vocabulary


def _draw_weights(part: nn.Module, spread: float) -> None:
    for module in part.modules():
        if isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=spread)
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def _take_over(model: Adapt, earlier: AdaptCheckpoint) -> None:
    """The sizes must agree. What depends on the clip, the signals or a head that is new begins afresh."""
    ours, theirs = _sizes(model.config), _sizes(earlier.config)
    if other := [f"{name}: {size}" for name, size in theirs.items() if size != ours.get(name, size)]:
        raise DrivecapError(f"start_from: {earlier.path} needs these in model: {', '.join(other)}")
    weights, wanted = earlier.load().state_dict(), model.state_dict()
    if earlier.config.signals != model.config.signals:  # its rows would mean other signals
        weights = {name: tensor for name, tensor in weights.items() if not name.startswith("control.decoder")}
    fitting = {name: t for name, t in weights.items() if name in wanted and t.shape == wanted[name].shape}
    if fresh := model.load_state_dict(fitting, strict=False).missing_keys:
        parts = dict.fromkeys(".".join(name.split(".")[:2]) for name in fresh)
        _log.warning("start_from: these do not come from %s: %s", earlier.path, ", ".join(parts))


def _sizes(config: AdaptConfig) -> dict[str, object]:
    unused = (
        "dropout",
        "" if config.signals else "control_layers",
        "" if config.sentences else "caption_layers",
    )
    heads = {f"heads.{name}": size for name, size in asdict(config.heads).items() if name not in unused}
    return {"swin_width": config.swin_width, "swin_depths": list(config.swin_depths), **heads}
