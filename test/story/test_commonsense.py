import shutil

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from drivecap_ros.captioning.embedding import SentenceEncoder
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.story.cache import remembered
from drivecap_ros.story.commonsense import Commonsense
from drivecap_ros.story.config import Sources
from drivecap_ros.story.inference import RELATIONS, Completer, Relater

pytestmark = pytest.mark.usefixtures("own_cache")
SENTENCES = ["pick up the mug", "walk to the sink to wash the mug"]


def test_comet_is_asked_in_its_own_format_and_joined_as_in_the_paper(tiny):
    from transformers import AutoTokenizer, BartForConditionalGeneration

    relater = Relater(tiny("bart"), True, RELATIONS)
    assert relater.prompt(SENTENCES[0], RELATIONS[0]) == "pick up the mug AtLocation [GEN]"
    tokenizer = AutoTokenizer.from_pretrained(tiny("bart"))
    ids = tokenizer("pick up the mug xNeed [GEN]", return_tensors="pt").input_ids
    alone = BartForConditionalGeneration.from_pretrained(tiny("bart")).generate(ids, max_new_tokens=12)
    expected = tokenizer.decode(alone[0], skip_special_tokens=True)
    parts = relater(SENTENCES)[0].split(" <PAD> ")
    assert expected and parts[1] == f"Need {expected}"
    assert len(parts) == 12 and parts[0].startswith("At Location ")


def test_a_completion_is_one_sentence_whatever_shares_its_batch(tiny):
    completer = Completer(tiny("opt"))
    together = completer(SENTENCES)
    assert all(together) and together == [completer([sentence])[0] for sentence in SENTENCES]
    completer._generate = lambda *_, **__: ["Wash it. Then dry it."]
    assert completer(SENTENCES[:1]) == ["Wash it."]


def test_context_is_the_embedded_sentence_relations_and_completion_and_is_cached(tiny, monkeypatch):
    sources = Sources(implicit=tiny("opt"), instructed=tiny("t5"), relations=2)
    commonsense = Commonsense(sources)
    context = commonsense(["Pick up the mug.", ""])
    texts = [SENTENCES[0], *commonsense.explicit(SENTENCES[:1]), *commonsense.implicit(SENTENCES[:1])]
    np.testing.assert_allclose(context[0], commonsense._encoder.encode(texts), atol=1e-4)
    assert texts[1].count("<PAD>") == 1 and not context[1].any()

    monkeypatch.setattr("drivecap_ros.story.pretrained.load", None)
    monkeypatch.setattr(SentenceEncoder, "__init__", None)
    np.testing.assert_array_equal(Commonsense(sources)(SENTENCES[:1]), context[:1])
    assert Commonsense(Sources())(SENTENCES[:1])[0].any(1).tolist() == [True, False, False]


def test_only_new_texts_are_made_and_makers_are_kept_apart():
    asked = []

    def shout(texts):
        asked.extend(texts)
        return [text.upper() for text in texts]

    assert remembered("test", "a", ["yy", "x", "", "x"], shout) == ["YY", "X", "", "X"]
    assert remembered("test", "a", ["x", "z"], shout) == ["X", "Z"]
    assert remembered("test", "b", ["x"], shout) == ["X"]
    assert asked == ["x", "yy", "z", "x"]


def test_faults_are_named(own_cache, tmp_path):
    with pytest.raises(ValueError, match="either comet or instructed"):
        Sources(comet="a", instructed="b")
    with pytest.raises(DrivecapError, match="cannot load"):
        Commonsense(Sources(comet=str(tmp_path))).explicit(SENTENCES)
    (own_cache / "test.sqlite").write_text("not a database, by any means")
    with pytest.raises(DrivecapError, match="delete it"):
        remembered("test", "a", ["x"], list)


def test_a_model_loads_quietly_but_never_with_random_weights(tiny, tmp_path, capfd):
    folder = shutil.copytree(tiny("opt"), tmp_path / "model")
    path = folder / "model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(weights | {"unused": weights["model.decoder.layers.0.fc1.bias"].clone()}, path)
    capfd.readouterr()
    Completer(str(folder))
    assert capfd.readouterr().err == ""

    del weights["model.decoder.layers.0.fc1.bias"]
    save_file(weights, path)
    with pytest.raises(DrivecapError, match=r"no weights for .*fc1\.bias"):
        Completer(str(folder))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(DrivecapError, match="cannot load"):
        Completer(str(folder))
