"""A Hugging Face BERT as a graph that reads several texts in one row."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
import transformers

from drivecap_ros.drive.errors import DrivecapError


class PackedBert(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        loaded: Any = transformers.BertModel.from_pretrained(
            folder, use_safetensors=True, add_pooling_layer=False, output_loading_info=True
        )
        bert, report = loaded
        if report["missing_keys"]:
            raise DrivecapError(f"cannot load {folder} as a sentence encoder: it is not a BERT")
        self.embeddings, self.encoder = bert.embeddings, bert.encoder

    def forward(self, row: torch.Tensor) -> tuple[torch.Tensor]:
        """Tokens, positions and text numbers (3, length) -> hidden states (length, width)."""
        tokens, positions, texts = row[:, None].unbind()
        hidden = self.embeddings(tokens, token_type_ids=torch.zeros_like(tokens), position_ids=positions)
        apart = (texts != texts.T).to(hidden.dtype)  # a token attends to its own text alone
        return (self.encoder(hidden, attention_mask=-1e4 * apart[None, None])[0][0],)
