"""Reads the ADAPT authors' `model.bin`, and the training options that they save near it. Nothing is run."""

from __future__ import annotations

import argparse
import json
import math
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drivecap_ros.drive.errors import DrivecapError, listed, parsing
from drivecap_ros.model.config import SENTENCE_SLOTS, SIGNALS, AdaptConfig, ModelConfig

if TYPE_CHECKING:
    from torch import Tensor

FILE_NAME = "model.bin"
_BERT, _WORDS, _CONTROL = "trans_encoder.bert.", "trans_encoder.cls.predictions.", "sensor_pred_head."
_MASK, _POSITIONS = "learn_vid_att.weight", _BERT + "embeddings.position_embeddings.weight"
_HEAD_WIDTH = 64

# Our names to theirs, applied in order.
_RENAMES = (
    (r"^swin\.", "swin.backbone."),
    (r"^project\.", "fc."),
    (r"^video_mask", _MASK),
    (r"^embed_signals\.", "expand_car_info."),
    (r"^(caption|control)\.project\.", r"\1.img_embedding."),
    (r"^(caption|control)\.layers\.", r"\1.encoder.layer."),
    (r"^caption\.(word|position)\.", r"caption.embeddings.\1_embeddings."),
    (r"^caption\.segment\.", "caption.embeddings.token_type_embeddings."),
    (r"^caption\.embedding_norm\.", "caption.embeddings.LayerNorm."),
    (r"^caption\.word_head\.0\.", _WORDS + "transform.dense."),
    (r"^caption\.word_head\.2\.", _WORDS + "transform.LayerNorm."),
    (r"^caption\.word_head\.3\.weight", _WORDS + "decoder.weight"),
    (r"^caption\.word_head\.3\.bias", _WORDS + "bias"),
    (r"^caption\.", _BERT),
    (r"^control\.", _CONTROL),
    (r"\.(query|key_value)\.", r".attention.self.\1."),
    (r"\.attention_out\.", ".attention.output.dense."),
    (r"\.attention_norm\.", ".attention.output.LayerNorm."),
    (r"\.expand\.", ".intermediate.dense."),
    (r"\.contract\.", ".output.dense."),
    (r"\.out_norm\.", ".output.LayerNorm."),
)
_WITHOUT_EFFECT = re.compile(
    r"trans_encoder\.(bert\.pooler|cls_img_feat)\.|sensor_pred_head\.sensor_embedding\.|expand_car_info\."
    r"|swin\..*\.relative_position_index$"
)


def option_files(path: Path) -> tuple[Path, Path]:
    """Where the training options may be, best first."""
    return path.absolute().parent.parent / "log" / "args.json", path.with_name("training_args.bin")


def their_names(ours: str) -> list[str]:
    """The tensors of theirs that, one after the other, make one of ours."""
    for pattern, replacement in _RENAMES:
        ours = re.sub(pattern, replacement, ours)
    return [ours.replace("key_value", part) for part in ("key", "value")] if "key_value" in ours else [ours]


def read_config(path: Path) -> AdaptConfig:
    """Sizes come from the tensors. The rest comes from the saved options, or else is the paper's."""
    shapes = {name: tuple(tensor.shape) for name, tensor in _tensors(path, lazily=True).items()}
    options = _options(path)
    try:
        return _config(shapes, options)
    except KeyError as error:
        raise DrivecapError(
            f"{path}: not an ADAPT checkpoint: it has no {error.args[0]}, but {listed(list(shapes))}"
        ) from error
    except (TypeError, ValueError) as error:
        raise DrivecapError(f"{path}: {error}") from error


def read_weights(path: Path, wanted: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Float32 tensors with the names and shapes of `wanted`. Every key must fit."""
    import torch

    theirs = _tensors(path, lazily=False)
    sources = {ours: their_names(ours) for ours in wanted}
    shapes = {
        name: (len(wanted[ours]) // len(names), *wanted[ours].shape[1:])
        for ours, names in sources.items()
        for name in names
    }
    if _MASK in shapes:
        shapes[_MASK] = (math.prod(shapes[_MASK]), 1)
    if not any(name.startswith(_BERT) for name in shapes):  # they save a caption head that was never trained
        theirs = {name: tensor for name, tensor in theirs.items() if not name.startswith("trans_encoder.")}
    elif _POSITIONS in theirs:
        theirs[_POSITIONS] = theirs[_POSITIONS][: shapes[_POSITIONS][0]].clone()
    faults = {
        "missing": [name for name in shapes if name not in theirs],
        "unexpected": [name for name in theirs if name not in shapes and not _WITHOUT_EFFECT.match(name)],
        "of the wrong shape": [
            f"{name} {tuple(theirs[name].shape)} instead of {shape}"
            for name, shape in shapes.items()
            if name in theirs and theirs[name].shape != shape
        ],
    }
    if any(faults.values()):
        found = "; ".join(f"{fault}: {listed(names)}" for fault, names in faults.items() if names)
        raise DrivecapError(f"{path}: keys do not fit ADAPT; {found}")
    # Each of theirs is freed as soon as it is converted.
    return {
        ours: torch.cat([theirs.pop(name) for name in names]).float().reshape(wanted[ours].shape)
        for ours, names in sources.items()
    }


def _config(shapes: Mapping[str, tuple[int, ...]], options: Mapping[str, Any]) -> AdaptConfig:
    def depth(prefix: str) -> int:
        found = (re.match(re.escape(prefix) + r"(\d+)\.", name) for name in shapes)
        return max((int(match[1]) + 1 for match in found if match), default=1)

    swin_width = shapes["swin.backbone.patch_embed.proj.weight"][0]
    head = _CONTROL if options.get("only_signal") else _BERT
    width, token_width = shapes[head + "img_embedding.weight"]
    inner = shapes[head + "encoder.layer.0.intermediate.dense.weight"][0]
    layers = depth(_BERT + "encoder.layer."), depth(_CONTROL + "encoder.layer.")

    if head == _BERT and (_MASK in shapes or options.get("learn_mask_enabled", True)):
        mask = "hard" if options.get("sparse_mask_soft2hard") else "soft"
        frames = 2 * round(math.isqrt(shapes[_MASK][0]) / AdaptConfig(frames=2).tokens)
    else:
        mask, frames = "none", options["max_num_frames"]

    sentences: tuple[str, ...]
    if head == _CONTROL:
        sentences = ()
    elif options.get("use_sep_cap", True):
        sentences = ("narration", "reasoning")[:: -1 if options.get("use_swap_cap") else 1]
    else:  # only the name of the data tells which sentence was learnt
        sentences = ("reasoning",) if "BDDX_exp" in options.get("train_yaml", "") else ("narration",)
    cross = {"learn_without_crossattn": "none", "learn_with_swap_crossattn": "swapped"}
    return AdaptConfig(
        frames=frames,
        swin_width=swin_width,
        swin_depths=tuple(depth(f"swin.backbone.layers.{stage}.blocks.") for stage in range(4)),
        heads=ModelConfig(
            token_width, width, width // _HEAD_WIDTH, inner, *layers, AdaptConfig.heads.dropout
        ),
        signals=_signals(shapes, options),
        sentences=sentences,
        sentence_slots=options.get("max_gen_length", SENTENCE_SLOTS),
        cross_attention=cross.get(options.get("attn_mask_type", ""), "forward"),
        video_mask=mask,
        # Their attention mask has room for two signals exactly, and their two-headed model reads none.
        input_signals=SIGNALS if options.get("use_car_sensor") and not _signals(shapes, options) else (),
    )


def _signals(shapes: Mapping[str, tuple[int, ...]], options: Mapping[str, Any]) -> tuple[str, ...]:
    if not any(name.startswith(_CONTROL) for name in shapes):
        return ()
    count = shapes[_CONTROL + "decoder.weight"][0]
    # Their data loader orders the channels by name. Their evaluation resets the list, so it may not fit.
    for names in (sorted(options.get("signal_types", ())), AdaptConfig.signals[:count]):
        if len(names) == count:
            return tuple(names)
    raise ValueError(f"{_CONTROL}decoder.weight has {count} outputs, and signal_types does not name them")


def _tensors(path: Path, lazily: bool) -> dict[str, Tensor]:
    import torch

    content = unpickled(path, mmap=lazily and zipfile.is_zipfile(path))
    if not isinstance(content, dict):
        raise DrivecapError(f"{path}: not an ADAPT checkpoint: it holds a {type(content).__name__}")
    if odd := [str(k) for k, v in content.items() if not (isinstance(k, str) and torch.is_tensor(v))]:
        raise DrivecapError(f"{path}: not an ADAPT checkpoint: these are not named tensors: {listed(odd)}")
    return content


def _options(path: Path) -> Mapping[str, Any]:
    import torch

    as_json, pickled = option_files(path)
    if as_json.is_file():
        with parsing(as_json, "training options"):
            return dict(json.loads(as_json.read_bytes()))
    if not pickled.is_file():
        return {}
    with torch.serialization.safe_globals([argparse.Namespace, (OrderedDict, "easydict.EasyDict")]):
        options = unpickled(pickled, mmap=False)
    if not isinstance(options, (dict, argparse.Namespace)):
        raise DrivecapError(f"{pickled}: holds a {type(options).__name__}, not training options")
    return options if isinstance(options, dict) else vars(options)


def unpickled(path: Path, mmap: bool) -> Any:
    import torch

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(path, "cpu", weights_only=True, mmap=mmap)
    except Exception as error:  # a damaged pickle can raise nearly anything
        # torch's own message advises loading the file unsafely.
        code = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"loading it would run {code[1]}" if code else "not a checkpoint, or damaged"
        raise DrivecapError(f"{path}: {cause}") from error
