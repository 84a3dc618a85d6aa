import json
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.cli.main import main
from drivecap_ros.drive.types import Action, Caption, Kind
from drivecap_ros.training.scores import segments
from drivecap_ros.training.scores.clips import shuffled
from drivecap_ros.training.scores.drives import read_labels, score_drives
from drivecap_ros.training.scores.sentences import constant, sentence_tables
from drivecap_ros.training.scores.signals import measures
from drivecap_ros.training.scores.text import TextScorer
from drivecap_ros.training.scores.truth import calibration


@pytest.fixture(scope="module")
def score():
    return TextScorer()


def test_metrics_reproduce_the_published_scores(data, score):
    rows = [json.loads(line) for line in (data / "bddx/segments.jsonl").read_text().splitlines()]
    for name, field in (("narration", "action"), ("reasoning", "justification")):
        said = json.loads((data / f"bddx/published_predictions/{name}.json").read_text())
        published = json.loads((data / f"bddx/published_predictions/{name}.scores.json").read_text())
        references = [rows[int(item["image_id"].rsplit("_", 1)[1])][field] for item in said]
        ours = score([item["caption"] for item in said], references)
        for metric, key in zip(ours, ("Bleu_4", "METEOR", "ROUGE_L", "CIDEr"), strict=True):
            assert ours[metric] == pytest.approx(100 * published[key], abs=1e-6)


def test_reasons_are_judged_by_the_evidence_that_they_cite(score):
    red, none = frozenset({Kind.RED_LIGHT}), frozenset()
    cases = [
        ("for the red light", "Because the light has turned red.", red),
        ("because the light is red", "The light is green.", red),
        ("because there is a stop sign", "due to the stop sign", none),
        ("because it is snowing", "to park", none),
        ("", "because the light is red", red),
    ]
    said, meant, seen = zip(*cases, strict=True)
    scores, recall = sentence_tables("", "reasoning", {"model": said, "mute": [""] * 5}, meant, score, seen)
    ours, mute = scores.rows["model"], scores.rows["mute"]
    assert ours["reason right, %"] == 60
    assert ours["unsupported by label, %"] == ours["unsupported by detector, %"] == pytest.approx(100 / 3)
    assert (mute["CIDEr"], mute["reason right, %"], mute["unsupported by label, %"]) == (0, 20, None)
    assert recall.rows["red_light"] == {"count": 1, "of": 2, "%": 50}


def test_an_action_is_judged_only_where_the_label_names_one():
    said = ["the car brakes", "the car turns left", "the car waits"]
    meant = ["The car is slowing down.", "The car turns right", "The car parks"]
    scores, _ = sentence_tables("", "narration", {"model": said}, meant, lambda *_: {})
    assert scores.rows["model"] == {"action right, %": 50}


def test_tolerances_are_strict_and_missing_readings_do_not_count():
    truth = np.array([0, 0.5, np.nan, -2, 12])
    assert measures(0.0, truth) == pytest.approx([(148.25 / 4) ** 0.5, 25, 25, 50, 75, 75])


@given(st.integers(2, 300))
def test_shuffling_leaves_no_segment_its_video(count):
    others = shuffled(count)
    assert sorted(others) == list(range(count)) and not any(map(operator.eq, others, range(count)))


def test_wrong_captions_are_counted(tmp_path):
    spans = [
        {"start": 0, "end": 5, "action": "stopped", "visible": ["red_light"]},
        {"start": 5, "end": 10, "action": "cruising", "visible": ["green_light"]},
    ]
    (tmp_path / "labels.json").write_text(json.dumps({"a.mp4": {"never": ["stop_sign"], "spans": spans}}))
    labels = read_labels(tmp_path / "labels.json")[tmp_path / "a.mp4"]
    reasons = ["because the light is red"] * 7 + ["for the stop sign", "", ""]
    captions = [
        Caption(t, Action.STOPPED if t < 7 else Action.CRUISING, "", reason, 1, (), None)
        for t, reason in enumerate(reasons)
    ]
    actions, _, why = (
        {name: (row["count"], row["of"]) for name, row in table.rows.items()}
        for table in score_drives([(labels, captions)], [], [(labels, captions)])
    )
    assert (actions["stopped"], actions["cruising"], actions["all"]) == ((4, 4), (3, 4), (7, 8))
    assert why["captions with a reason"] == (8, 10)
    assert why["reasons on the never list"] == (1, 8)
    assert why["red at a green light"] == (1, 4)
    assert why["stops that name their cause"] == (1, 1)
    assert why["spans with at most one change in 3 s"] == (1, 2)


def test_segments_are_scored_from_their_signals(tmp_path, capsys, monkeypatch, score):
    monkeypatch.setattr(segments, "TextScorer", lambda: score)
    row = {"video": "a", "start": 0, "end": 4, "action": "The car waits", "justification": "at a red light"}
    row |= {"signals": {"speed": [0] * 7, "course": [0] * 7}, "next": {"speed": 0.7, "course": 0}}
    lines = [json.dumps(row | {"split": split}) for split in ("train", "test")]
    (tmp_path / "segments.jsonl").write_text("\n".join(lines))
    assert main(["evaluate", str(tmp_path), "--json"]) == 0
    said, _, errors, speed, _ = (json.loads(line)["rows"] for line in capsys.readouterr().out.splitlines())
    assert said["model"]["action right, %"] == said['always "the car waits"']["ROUGE-L"] == 100
    assert errors["always zero"] == {"speed, m/s": 0.7, "course, degrees": 0}
    assert speed["repeat the last value"] == {"0.1": 0, "0.5": 0, "1": 100, "5": 100, "10": 100}


def judged(tmp_path, clip, *said):
    """Labels, and captions from (t, action, reason, confidence)."""
    (tmp_path / "labels.json").write_text(json.dumps({"a.mp4": {"never": [], **clip}}))
    captions = [Caption(t, action, "the car", f"because {why}", p, (), None) for t, action, why, p in said]
    return read_labels(tmp_path / "labels.json")[tmp_path / "a.mp4"], captions


@pytest.mark.parametrize(
    ("absent", "t", "reason", "refuted"),
    [
        (None, 2, "the road is clear", True),
        (None, 2, "the light is red", True),
        (None, 4.5, "the light is red", False),
        (None, 2, "there is a pedestrian", False),
        ({"pedestrian": [[0, 4]]}, 2, "there is a pedestrian", True),
        ({"pedestrian": [[0, 4]]}, 2, "the light is red", False),
    ],
)
def test_a_reason_is_refuted_by_the_labels_of_its_moment(tmp_path, absent, t, reason, refuted):
    clip = {"spans": [{"start": 0, "end": 5, "visible": ["green_light", "lead_vehicle"]}]}
    labels, (caption,) = judged(
        tmp_path, clip | ({"absent": absent} if absent else {}), (t, Action.MOVING, reason, 1)
    )
    assert labels.refute(caption) is refuted


def test_calibration_counts_a_wrong_action_or_reason_as_false(tmp_path):
    run = judged(
        tmp_path,
        {"spans": [{"start": 0, "end": 5, "action": "slowing", "visible": ["green_light"]}]},
        (1, Action.MOVING, "the light is green", 1.0),
        (2, Action.SLOWING, "the light is red", 0.6),
        (3, Action.STOPPED, "the light is green", 0.6),
        (4, Action.SLOWING, "the light is green", 0.6),
    )
    bins, errors = calibration("", [run])
    assert bins.rows["0.5 to 0.7"] == pytest.approx({"captions": 3, "confidence": 0.6, "true": 1 / 3})
    assert errors.rows["confidence"] == pytest.approx({"ECE": 0.2, "Brier": 0.22})


def test_forecast_baselines_are_exact_where_they_should_be(tmp_path, capsys):
    rows = [f"{t},{5 + t},{-2 * t % 360}" for t in np.arange(120) / 10]
    (tmp_path / "log.csv").write_text("\n".join(["t,speed_mps,course_deg", *rows]))
    assert main(["evaluate", str(tmp_path), "--json"]) == 0
    row = json.loads(capsys.readouterr().out)["rows"]["log at 2 s"]
    assert row["constant speed"] == pytest.approx(2)
    assert row["constant yaw rate"] == pytest.approx(0, abs=1e-6)
    assert row["speed, m/s"] < 1


def test_sentences_may_be_empty_or_in_another_language(score, capfd):
    german = "das auto hält an"
    assert constant([german, german.upper(), "stop"], 1) == {f'always "{german}"': [german]}
    scores = score(["", german, "", ""], ["the car stops", f"{german}.", "the car turns", "the car waits"])
    assert scores["ROUGE-L"] == pytest.approx(25) and not capfd.readouterr().err
