import pytest
import torch

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model import checkpoint as module
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.config import ModelConfig
from drivecap_ros.model.grounded import Grounded
from drivecap_ros.model.vocabulary import Vocabulary

CONFIG = ModelConfig(token_width=8, width=8, heads=2, inner=16)
VOCABULARY = Vocabulary.of(["the car stops"], 1)


def saved(folder, config=CONFIG):
    model = Grounded(config, len(VOCABULARY.tokens))
    Checkpoint(folder / "model.safetensors", CONFIG, VOCABULARY).save(model)
    return model


def test_round_trip(tmp_path):
    model, checkpoint = saved(tmp_path), Checkpoint.open(tmp_path)
    assert (checkpoint.config, checkpoint.vocabulary.tokens) == (CONFIG, VOCABULARY.tokens)
    torch.testing.assert_close(checkpoint.load().state_dict(), model.state_dict())


def test_other_weights_have_another_fingerprint(tmp_path):
    prints = set()
    for _ in range(2):
        saved(tmp_path)
        prints.add(Checkpoint.open(tmp_path).fingerprint())
    assert len(prints) == 2


def test_keys_that_do_not_fit_are_named(tmp_path):
    saved(tmp_path, ModelConfig(token_width=8, width=8, heads=2, inner=16, caption_layers=1))
    with pytest.raises(DrivecapError, match=r"caption\.layers\.1\.query\.weight"):
        Checkpoint.open(tmp_path).load()


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "FORMAT_VERSION", 99)
        saved(tmp_path)
    with pytest.raises(DrivecapError, match="newer"):
        Checkpoint.open(tmp_path)


@pytest.mark.parametrize("keep", [0, 20, -20])
def test_a_truncated_file_is_refused(tmp_path, keep):
    saved(tmp_path)
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(DrivecapError, match="damaged"):
        Checkpoint.open(path)


def test_a_bad_size_names_its_field():
    with pytest.raises(ValueError, match="heads"):
        ModelConfig(width=10, heads=4)
