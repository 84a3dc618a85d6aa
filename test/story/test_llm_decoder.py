import pytest
import torch

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.config import Sources, StoryConfig
from drivecap_ros.story.llm_decoder import LlmDecoder
from drivecap_ros.story.model import StoryModel

SMALL = {"features": 4, "width": 16, "heads": 2, "layers": 1, "max_words": 7, "queries": 3}


@pytest.mark.parametrize("kind", ["blip2-opt", "blip2-t5"])
@torch.no_grad()
def test_given_its_image_features_it_says_what_blip2_says(tiny, kind):
    from transformers import Blip2ForConditionalGeneration

    blip2 = Blip2ForConditionalGeneration.from_pretrained(tiny(kind))
    decoder = LlmDecoder(StoryConfig(**SMALL, blip2=tiny(kind))).eval()
    decoder.to_qformer = torch.nn.Identity()
    pixels, tokens = torch.randn(1, 3, 16, 16), torch.tensor(decoder.tokens(["pick up the mug"]))
    seen = blip2.vision_model(pixels).last_hidden_state
    encoded, snippet = torch.cat([seen, torch.randn(1, 2, 16)], 1), torch.tensor([[1.0] * 5 + [0] * 2])

    if kind == "blip2-opt":
        prompt = torch.tensor([[3, 3, 3, 1]])
        expected = blip2(pixels, torch.cat([prompt, tokens[:, :-1]], 1)).logits[:, 3:]
    else:
        prompt = torch.tensor([[3, 3, 3]])
        expected = blip2(pixels, prompt, labels=tokens).logits
    torch.testing.assert_close(decoder(encoded, snippet, tokens), expected, atol=1e-4, rtol=0)
    written = blip2.generate(pixels, prompt, max_new_tokens=6)
    assert decoder.write(encoded, snippet) == decoder.tokenizer.batch_decode(
        written, skip_special_tokens=True
    )


@pytest.mark.parametrize("kind", ["opt", "t5"])
def test_the_language_model_is_frozen_and_left_out_of_the_checkpoint(tiny, kind, tmp_path):
    config, vocabulary = StoryConfig(**SMALL, language_model=tiny(kind)), Vocabulary.of([], 1)
    model = StoryModel(config, vocabulary).train()
    inputs = torch.randn(1, 4, 16), torch.ones(1, 4), torch.tensor([[4, 5, 2]])
    model.decoder(*inputs).square().sum().backward()
    frozen = model.decoder.language_model
    assert model.decoder.queries.grad.any() and not frozen.training
    assert all(parameter.grad is None for parameter in frozen.parameters())
    assert not set(model.parameters()) & set(frozen.parameters())

    StoryCheckpoint(tmp_path / "model.safetensors", config, vocabulary, Sources()).save(model)
    torch.testing.assert_close(
        StoryCheckpoint.open(tmp_path).load().decoder(*inputs), model.eval().decoder(*inputs)
    )


def test_another_model_is_not_taken_for_blip2(tiny):
    with pytest.raises(DrivecapError, match="goes under blip2"):
        LlmDecoder(StoryConfig(**SMALL, blip2=tiny("opt")))
