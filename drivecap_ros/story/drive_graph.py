"""The story model as the runtime takes it: one graph that judges snippets and given sentences."""

from __future__ import annotations

from torch import Tensor, nn

from drivecap_ros.story.model import StoryModel


class Judge(nn.Module):
    def __init__(self, model: StoryModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, frames: Tensor, mask: Tensor, snippet: Tensor, context: Tensor, tokens: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For one video: the logits (1, T) of the snippet that follows `snippet`, and the log-probability
        (K, n) of each token of K sentences about `snippet` itself.
        """
        model, count = self.model, int(tokens.shape[0])
        video = model.embed(frames, mask)
        encoded = model.encode(video, snippet, model.predict(video, snippet, context), context)
        logits = model.decoder(encoded.expand(count, -1, -1), snippet.expand(count, -1), tokens)
        scores = logits.log_softmax(-1).gather(2, tokens[..., None])[..., 0]
        return model.select(video, mask, snippet, context), scores
