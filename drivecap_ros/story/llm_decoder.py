"""The LLM decoder: a Q-Former turns the encoded snippet into a prompt for a frozen language model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Blip2QFormerConfig, Blip2QFormerModel, GenerationConfig

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.story import pretrained
from drivecap_ros.story.config import StoryConfig


class LlmDecoder(nn.Module):
    """Has the methods of `TransformerDecoder`. The language model may be causal or an encoder-decoder."""

    def __init__(self, config: StoryConfig) -> None:
        super().__init__()
        self.max_words = config.max_words
        name = config.blip2 or config.language_model
        self.tokenizer = pretrained.load("AutoTokenizer", name)
        its = pretrained.load("AutoConfig", name)
        if (its.model_type == "blip-2") != bool(config.blip2):
            raise DrivecapError(f"{name} is a {its.model_type} model; BLIP-2, and only it, goes under blip2")
        if config.blip2:
            blip2 = pretrained.load_model("Blip2ForConditionalGeneration", name)
            language_model, self.qformer = blip2.language_model, blip2.qformer
            self.queries, self.to_language = blip2.query_tokens, blip2.language_projection
        else:
            kind = "AutoModelForSeq2SeqLM" if its.is_encoder_decoder else "AutoModelForCausalLM"
            language_model, self.qformer = pretrained.load_model(kind, name), _new_qformer(config)
            self.queries = nn.Parameter(torch.randn(1, config.queries, config.width))
            self.to_language = nn.Linear(config.width, language_model.get_input_embeddings().embedding_dim)
        self.to_qformer = nn.Linear(config.width, self.qformer.config.encoder_hidden_size)
        # In a tuple it is no submodule, so it stays out of checkpoints, the optimiser and training mode.
        self._frozen = (language_model.requires_grad_(False).eval(),)
        end = self.tokenizer.eos_token_id
        start = getattr(language_model.config, "decoder_start_token_id", None)
        language_model.generation_config = GenerationConfig(
            max_new_tokens=config.max_words - 1,
            eos_token_id=end,
            pad_token_id=end,
            decoder_start_token_id=start,
        )

    @property
    def language_model(self) -> Any:
        return self._frozen[0].to(self.queries.device)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        rows = self.tokenizer(list(texts), add_special_tokens=False).input_ids
        return [[*row[: self.max_words - 1], self.tokenizer.eos_token_id] for row in rows]

    def prompt(self, encoded: Tensor, snippet: Tensor) -> Tensor:
        """The queries' outputs as input embeddings, and then, as in BLIP-2, any start token."""
        states = self.qformer(
            query_embeds=self.queries.expand(len(encoded), -1, -1),
            encoder_hidden_states=self.to_qformer(encoded),
            encoder_attention_mask=snippet.long(),
        ).last_hidden_state
        prompt, model = self.to_language(states), self.language_model
        if (start := getattr(model.config, "bos_token_id", None)) is None:
            return prompt
        starts = torch.full((len(encoded), 1), start, device=encoded.device)
        return torch.cat([prompt, model.get_input_embeddings()(starts)], 1)

    def forward(self, encoded: Tensor, snippet: Tensor, tokens: Tensor) -> Tensor:
        prompt, model = self.prompt(encoded, snippet), self.language_model
        if model.config.is_encoder_decoder:
            shifted = model.prepare_decoder_input_ids_from_labels(tokens)
            return model(inputs_embeds=prompt, decoder_input_ids=shifted, use_cache=False).logits
        inputs = torch.cat([prompt, model.get_input_embeddings()(tokens[:, :-1])], 1)
        return model(inputs_embeds=inputs, use_cache=False).logits[:, -tokens.shape[1] :]

    def write(self, encoded: Tensor, snippet: Tensor) -> list[str]:
        prompt = self.prompt(encoded, snippet)
        mask = torch.ones_like(prompt[..., 0], dtype=torch.long)
        ids = self.language_model.generate(inputs_embeds=prompt, attention_mask=mask)
        return [" ".join(text.split()) for text in self.tokenizer.batch_decode(ids, skip_special_tokens=True)]


def _new_qformer(config: StoryConfig) -> Blip2QFormerModel:
    return Blip2QFormerModel(
        Blip2QFormerConfig(
            hidden_size=config.width,
            encoder_hidden_size=config.width,
            intermediate_size=4 * config.width,
            num_hidden_layers=config.layers,
            num_attention_heads=config.heads,
            cross_attention_frequency=1,
            hidden_dropout_prob=config.dropout,
            attention_probs_dropout_prob=config.dropout,
            initializer_range=config.width**-0.5,  # BERT's 0.02 lets too little through a narrow one
        )
    )
