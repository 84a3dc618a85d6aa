"""Generated weights in each published layout, against the library that defines it."""

import pytest
import torch
from safetensors.torch import save_file
from torchvision.models.video.swin_transformer import Swin3D_T_Weights, SwinTransformer3d

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.config import SWIN_SIZES
from drivecap_ros.model.swin import VideoSwin
from drivecap_ros.training.adapt.encoder_weights import load_encoder

DEPTHS, HEADS = [2, 1, 2, 1], [1, 2, 4, 8]


def lively(model):
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return model.eval()


def clip(frames):
    """As we take it, and normalised (B, 3, T, H, W) as they do."""
    pixels = torch.randint(256, (1, frames, 224, 224, 3), dtype=torch.uint8)
    normal = (pixels / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    return pixels, normal.permute(0, 4, 1, 2, 3)


def loaded(source, frames=4, width=32, depths=DEPTHS):
    swin = VideoSwin(frames, width, depths).eval()
    load_encoder(swin, str(source))
    return swin


@torch.no_grad()
def test_torchvisions_layout_gives_torchvisions_output(tmp_path, monkeypatch):
    theirs = lively(SwinTransformer3d([2, 4, 4], 32, DEPTHS, HEADS, [8, 7, 7]))
    torch.save(theirs.state_dict(), tmp_path / "swin3d.pth")
    pixels, normal = clip(4)
    expected = theirs.norm(theirs.features(theirs.patch_embed(normal))).flatten(1, 3)
    torch.testing.assert_close(loaded(tmp_path / "swin3d.pth")(pixels), expected, atol=1e-4, rtol=0)

    monkeypatch.setattr(Swin3D_T_Weights, "get_state_dict", lambda *_, **__: theirs.state_dict())
    assert loaded("Swin3D_T_Weights.KINETICS400_V1").norm.bias.equal(theirs.norm.bias)


def test_the_original_releases_layout(tmp_path):
    weights = lively(VideoSwin(4, 32, DEPTHS)).state_dict()
    theirs = {f"backbone.{name}": tensor for name, tensor in weights.items()}
    theirs["backbone.layers.0.blocks.0.attn.relative_position_index"] = torch.zeros(392, 392).long()
    theirs["cls_head.fc_cls.weight"] = torch.zeros(600, 256)
    torch.save({"meta": {"epoch": 30}, "state_dict": theirs}, path := tmp_path / "kinetics600.pth")
    torch.testing.assert_close(loaded(path).state_dict(), weights, rtol=0, atol=0)
    with pytest.raises(DrivecapError, match=r"has swin_width 32 and swin_depths \[2, 1, 2, 1\]"):
        loaded(path, depths=[1, 1, 1, 1])


@torch.no_grad()
def check_still_clip(image_model, swin, frames):
    pixels, normal = clip(1)
    expected = image_model(normal[:, :, 0]).last_hidden_state.repeat(1, frames // 2, 1)
    torch.testing.assert_close(swin(pixels.repeat(1, frames, 1, 1, 1)), expected, atol=5e-4, rtol=0)


def test_an_inflated_swin_gives_a_still_clip_the_images_features(tmp_path):
    from transformers import SwinConfig, SwinModel

    theirs = lively(SwinModel(SwinConfig(embed_dim=32, depths=DEPTHS, num_heads=HEADS)))
    theirs.save_pretrained(tmp_path)
    check_still_clip(theirs, loaded(tmp_path), 4)


@pytest.mark.slow
def test_microsofts_swin_inflated():
    from transformers import SwinModel

    name = "microsoft/swin-tiny-patch4-window7-224"
    check_still_clip(SwinModel.from_pretrained(name).eval(), loaded(name, 8, *SWIN_SIZES["tiny"]), 8)


def test_other_files_are_refused(tmp_path):
    save_file({"conv1.weight": torch.zeros(1)}, tmp_path / "resnet.safetensors")
    (tmp_path / "cut.safetensors").write_bytes(b"\0")
    for name, cause in {
        "resnet.safetensors": r"not a Swin: it has conv1\.weight",
        "cut.safetensors": "damaged",
        "absent.pth": "no such file",
    }.items():
        with pytest.raises(DrivecapError, match=cause):
            loaded(tmp_path / name)
