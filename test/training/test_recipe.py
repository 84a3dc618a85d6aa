from pathlib import Path

import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.config import AdaptConfig
from drivecap_ros.training.grounded.task import GroundedRecipe
from drivecap_ros.training.recipe import read_recipe

CONFIG = Path(__file__).parents[2] / "config"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "recipe.yaml").write_bytes(text.encode(encoding))
    return read_recipe(tmp_path / "recipe.yaml", data=Path("in"), output=None)


def test_the_shipped_recipes():
    grounded, paper = read_recipe(CONFIG / "grounded.yaml"), read_recipe(CONFIG / "adapt.yaml")
    assert grounded == GroundedRecipe(data=grounded.data, output="runs/grounded")
    assert paper.model == AdaptConfig(sees_padding=False)
    assert paper.total_steps(21143) == 13215
    variants = [read_recipe(path) for path in CONFIG.glob("adapt/*.yaml")]
    assert len({v.model for v in variants} - {paper.model}) == len({v.output for v in variants}) == 13


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_editors_save_it(tmp_path, encoding):
    text = "# Größe\r\nkind: adapt\r\noutput: 2024\r\nlearning_rate: 2e-3\r\ncompile: no\r\n"
    recipe = read(tmp_path, text + "model:\r\n  positions: Yes\r\n", encoding)
    assert (recipe.output, recipe.learning_rate) == (Path("2024"), 0.002)
    assert (recipe.compile, recipe.model.positions) == (False, True)


def test_a_variant_changes_only_what_it_names(tmp_path):
    text = f"base: {CONFIG}/adapt/speed_only.yaml\nencoder: null\nsteps: 7\nmodel: {{heads: {{inner: 8}}}}"
    recipe = read(tmp_path, text)
    assert (recipe.encoder, recipe.seed, recipe.total_steps(1000), recipe.data) == (None, 88, 7, Path("in"))
    assert (recipe.model.signals, recipe.model.heads.inner, recipe.model.heads.width) == (("speed",), 8, 768)


def test_null_gives_a_group_or_its_key_the_default(tmp_path):
    base = f"base: {CONFIG}/alfred_small.yaml\n"
    sources = read(tmp_path, base + "commonsense: {instructed: null, comet: mine}").commonsense
    assert (sources.explicit, sources.implicit) == ("mine", "EleutherAI/gpt-neo-125m")
    bare = read(tmp_path, base + "commonsense: null\nmodel: {width: null}")
    assert (bare.commonsense.explicit, bare.commonsense.implicit) == ("", "")
    assert (bare.model.width, bare.model.layers) == (512, 1)


def test_the_rate_rises_for_a_tenth_and_then_falls():
    rates = [read_recipe(CONFIG / "adapt.yaml").rate(step, 20) for step in (0, 1, 2, 19)]
    assert rates == pytest.approx([0.5, 1, 18 / 19, 1 / 19])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "name: value"),
        ("seed: 1", "output is missing"),
        ("stepz: 3", "no setting 'stepz'"),
        ("steps: 2.5", "steps: .*'2.5'"),
        ("steps: yes", "steps: .*'yes'"),
        ("learning_rate: nan", "learning_rate"),
        ("model: {width: 7}", r"model: width \(7\)"),
        ("seed: 1\nseed: 2", 'duplicate key "seed"'),
        ("model: {width: 8, width: 8}", 'duplicate key "width"'),
        ("seed: [1", "line 1"),
        ("kind: adopt", "kind must be one of grounded, adapt"),
        ("base: recipe.yaml", "base leads back"),
        ("base: absent.yaml", "absent.yaml: No such file"),
        ("kind: adapt\nmodel: {heads: {depth: 2}}", "no setting 'model.heads.depth'"),
        ("kind: adapt\nmodel: {frames: 7}", "model: frames"),
        ("kind: adapt\nmodel: {signals: [sped]}", "model: signals .*sped"),
        ("kind: adapt\nmodel: {signals: [], sentences: []}", "without sentences"),
        ("kind: adapt\nmodel: {cross_attention: swapped}", r"sentences: \[reasoning, narration\]"),
    ],
)
def test_a_bad_recipe_names_the_cause(tmp_path, text, cause):
    with pytest.raises(DrivecapError, match=cause) as caught:
        read(tmp_path, text)
    assert "\n" not in str(caught.value)
