"""Recursive decoding: each sentence that is written becomes the context of the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from drivecap_ros.model.features import Floats
from drivecap_ros.story.config import CONTEXT_SHAPE
from drivecap_ros.story.model import StoryModel, cropped
from drivecap_ros.story.snippets import likeliest

Context = Callable[[Sequence[str]], Floats]
"""Sentences -> (n, 3, 384), as `Commonsense` does it."""


class Told(NamedTuple):
    text: str
    snippet: Floats
    """(T,), over the video's own frames."""
    labels: tuple[int, ...]
    """The actions and objects that are more likely than not."""


def padded(arrays: Sequence[np.ndarray]) -> Tensor:
    return pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True)


def frames_and_mask(videos: Sequence[Floats]) -> tuple[Tensor, Tensor]:
    return padded(videos), padded([np.ones(len(frames), np.float32) for frames in videos])


@torch.no_grad()
def narrate(
    model: StoryModel, videos: Sequence[Floats], context_of: Context, given: Sequence[Floats] | None = None
) -> list[list[Told]]:
    """A paragraph for each video (T, features), with a sentence for each of its `given` snippets (C, T), or
    else for those that the model selects. All videos go in step, so that commonsense comes in batches.
    """
    device = model.norm.weight.device
    frames, masks = (tensor.to(device) for tensor in frames_and_mask(videos))
    embedded = model.embed(frames, masks)
    paragraphs: list[list[Told]] = [[] for _ in videos]
    going = list(range(len(videos)))
    previous, context = torch.zeros_like(masks), torch.zeros(len(videos), *CONTEXT_SHAPE, device=device)
    while going:
        video, mask, number = embedded[going], masks[going], len(paragraphs[going[0]])
        if not model.config.sentence_level:
            snippet, ends = mask, [True] * len(going)
        elif given is not None:
            snippet = _like(mask, [given[index][number] for index in going])
            ends = [len(given[index]) == number + 1 for index in going]
        else:
            snippet = _selected(model, video, mask, previous[going], context)
            last = number + 1 == model.config.max_sentences
            ends = ((model.ends(video, mask, snippet, context) > 0) | last).tolist()

        clip, inside = cropped(video, snippet)
        labels = model.predict(clip, inside, context)
        texts = model.decoder.write(model.encode(clip, inside, labels, context), inside)
        # The same words for the same frames would be followed by themselves for ever.
        same_frames = (snippet == previous[going]).all(1).tolist()
        for row, index in enumerate(going):
            if given is None and same_frames[row] and texts[row] == paragraphs[index][-1].text:
                ends[row] = True
            else:
                found = tuple((labels[row] > 0).nonzero().flatten().tolist())
                paragraphs[index].append(
                    Told(texts[row], snippet[row, : len(videos[index])].cpu().numpy(), found)
                )

        previous[going] = snippet
        if going := [index for index, end in zip(going, ends, strict=True) if not end]:
            context = torch.from_numpy(context_of([paragraphs[index][-1].text for index in going])).to(device)
    return paragraphs


def _selected(model: StoryModel, video: Tensor, mask: Tensor, previous: Tensor, context: Tensor) -> Tensor:
    """Snippets may overlap, but none starts before the previous one."""
    logits = model.select(video, mask, previous, context).cpu().numpy()
    rows = zip(logits, mask.sum(1).long().tolist(), previous.argmax(1).tolist(), strict=True)
    return _like(mask, [likeliest(row[:length], earliest) for row, length, earliest in rows])


def _like(mask: Tensor, snippets: Sequence[Floats]) -> Tensor:
    return padded([np.pad(snippet, (0, mask.shape[1] - len(snippet))) for snippet in snippets]).to(mask)
