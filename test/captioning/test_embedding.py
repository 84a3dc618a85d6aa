import numpy as np
import pytest

from drivecap_ros.captioning.embedding import DEFAULT_ENCODER, SentenceEncoder
from drivecap_ros.model.hub import locate_pretrained


@pytest.fixture(scope="module")
def encoder():
    return SentenceEncoder()


def test_packed_texts_equal_the_reference_mean_pooling(encoder):
    import torch
    from tokenizers import Tokenizer
    from transformers import BertModel

    texts = ["the car stops", "", "Ein Fußgänger!", "the car stops", "red light " * 200, "a b c " * 40]
    folder, _ = locate_pretrained("encoder", DEFAULT_ENCODER, ["model.safetensors"])
    model, tokeniser = BertModel.from_pretrained(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokeniser.no_padding()
    tokeniser.enable_truncation(256)
    with torch.no_grad():
        means = [model(torch.tensor([tokeniser.encode(text).ids]))[0].mean(1) for text in texts]
    expected = torch.nn.functional.normalize(torch.cat(means)).numpy()
    np.testing.assert_allclose(encoder.encode(texts), expected, atol=1e-5)


def test_no_texts_and_text_that_is_not_unicode(encoder):
    assert encoder.encode([]).shape == (0, 384)
    np.testing.assert_allclose(*encoder.encode(["stop \udcff", "stop ?"]), atol=1e-5)
