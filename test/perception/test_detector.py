import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.perception.detector import HEIGHT, WIDTH, Detector, field_of_view
from drivecap_ros.runtime.runtime import Runtime


@given(st.integers(64, 4000), st.integers(64, 4000))
def test_the_view_is_centred_and_never_stretched(width, height):
    left, top, columns, rows = field_of_view(width, height)
    assert 2 * left + columns == width
    assert 0 <= top < height / 2 < top + rows <= height or height > 4 * width
    assert columns / rows == pytest.approx(WIDTH / HEIGHT, rel=0.03)


def test_a_folder_without_safetensors_is_refused(tmp_path):
    for name in ("config.json", "preprocessor_config.json", "pytorch_model.bin"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(DrivecapError, match=r"has no model\.safetensors"):
        Detector(Runtime("torch"), str(tmp_path))


def test_a_bad_name_is_one_line():
    with pytest.raises(DrivecapError, match="detector 'no/such/folder'") as caught:
        Detector(Runtime("torch"), "no/such/folder")
    assert "\n" not in str(caught.value)


def save_yolos(folder, labels):
    from transformers import YolosConfig, YolosForObjectDetection

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = YolosConfig(**sizes, num_detection_tokens=3, id2label=dict(enumerate(labels)))
    model = YolosForObjectDetection(config)
    model.class_labels_classifier.layers[-1].bias.data[1] = 20
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({}))
    return str(folder)


def test_another_architecture_loads_by_its_labels(tmp_path):
    detector = Detector(Runtime("torch"), save_yolos(tmp_path, ["person", "traffic_light", "car"]))
    (found,) = detector.detect(np.zeros((720, 1280, 3), np.uint8))
    assert found.thing.name == "LIGHT"


def test_a_detector_blind_to_people_is_refused(tmp_path):
    with pytest.raises(DrivecapError, match="no label for 'person'"):
        Detector(Runtime("torch"), save_yolos(tmp_path, ["car", "table"]))
