import shutil
from dataclasses import replace

import pytest
import torch

from drivecap_ros.model import published
from drivecap_ros.model.adapt import Adapt
from drivecap_ros.model.config import AdaptConfig, ModelConfig
from drivecap_ros.model.vocabulary import SPECIAL

WORDS = *SPECIAL, "the", "car", "stop", "##s", "turns", "left", "because", "light", "is", "red", "."
SMALL = AdaptConfig(4, 32, (2, 1, 1, 1), heads=ModelConfig(32, 128, 2, 64, 3, 2, 0.1))


@pytest.fixture(scope="session")
def small_model():
    """Makes a small model with lively weights that float16 holds, and any changes to its config."""

    def make(**changes):
        torch.manual_seed(0)
        model = Adapt(replace(SMALL, **changes), len(WORDS)).eval()
        for name, weight in model.named_parameters():
            if name == "video_mask":
                weight.data.uniform_(2, 14)
            elif weight.ndim > 1:
                weight.data.normal_(std=1 if "table" in name else 1.5 * weight[0].numel() ** -0.5)
            weight.data = weight.data.half().float()
        return model

    return make


@pytest.fixture(scope="session")
def publish():
    """Saves a model as the authors do, with any changes to its tensors. None removes one."""

    def save(model, folder, changes=(), dtype=torch.float16):
        tensors = {}
        for ours, tensor in model.state_dict().items():
            names = published.their_names(ours)
            parts = (tensor.reshape(-1, 1) if ours == "video_mask" else tensor).to(dtype).chunk(len(names))
            tensors.update(zip(names, parts, strict=True))
        tensors.update(changes)
        folder.mkdir(parents=True, exist_ok=True)
        torch.save({name: t for name, t in tensors.items() if t is not None}, folder / "model.bin")
        (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
        return folder / "model.bin"

    return save


@pytest.fixture(scope="session")
def small_bin(small_model, publish, tmp_path_factory):
    return publish(small_model(), tmp_path_factory.mktemp("small") / "checkpoint")


@pytest.fixture(scope="module", autouse=True)
def cache_apart(tmp_path_factory):
    """Gigabytes of compiled synthetic weights do not belong in the user's cache. The hub's stays in use."""
    from huggingface_hub import constants

    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield
    shutil.rmtree(folder)
