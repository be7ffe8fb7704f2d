import numpy as np
import pytest

from benchmarks.model_zoo import random_trees
from edgetwin import lightgbm_text
from edgetwin.errors import InputError
from edgetwin.lightgbm_text import parse_model, read_model
from edgetwin.verify.trees_inputs import edge_inputs

MODEL = """tree
version=v4
num_class=1
num_tree_per_iteration=1
label_index=0
max_feature_idx=1
objective=binary sigmoid:1
feature_names=a b
feature_infos=[0:1] 0:1:2
tree_sizes=200

Tree=0
num_leaves=3
num_cat=1
split_feature=0 1
threshold=0.5 0
decision_type=2 1
left_child=-1 -2
right_child=1 -3
leaf_value=1 2 3
leaf_count=5 5 5
cat_boundaries=0 1
cat_threshold=6
is_linear=0
shrinkage=1

end of trees
"""


@pytest.mark.parametrize("start, line_end", [("", "\r\n"), ("\ufeff", "\n"), ("", "\r")])
def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path, start, line_end):
    path = tmp_path / "model.txt"
    path.write_bytes((start + MODEL.replace("\n", line_end)).encode())
    scores = read_model(path).booster().predict([[0, 0], [1, 2], [1, 3]], raw_score=True)
    assert scores.tolist() == [1, 2, 3]


@pytest.mark.parametrize("seed", range(12))
def test_the_checked_text_predicts_as_the_original_does(seed):
    import lightgbm

    text = random_trees(seed)
    model = parse_model(text)
    rows = edge_inputs(model)
    assert np.array_equal(
        model.booster().predict(rows), lightgbm.Booster(model_str=text).predict(rows)
    )


@pytest.mark.parametrize(
    "old, new", [("xentropy", "cross_entropy"), ("xentlambda", "cross_entropy_lambda")]
)
def test_the_objectives_that_lightgbm_renamed_keep_their_meaning(old, new):
    first, second = (parse_model(MODEL.replace("binary sigmoid:1", name)) for name in (old, new))
    assert first.task == second.task
    assert first.booster().predict([[0, 0]]) == second.booster().predict([[0, 0]])


def test_a_file_cut_off_anywhere_is_refused():
    for length in range(len(MODEL) - 1):
        with pytest.raises(InputError):
            parse_model(MODEL[:length])


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("left_child=-1 -2", "left_child=-1 1", "line 18 of m.txt: left_child .* form a tree"),
        ("split_feature=0 1", "split_feature=0 2", "line 15 .* outside the limits"),
        ("threshold=0.5 0", "threshold=0.5", "line 16 .* should hold 2 numbers"),
        ("threshold=0.5 0", "threshold=0.5 1", "no split can use"),
        ("leaf_value=1 2 3", "leaf_value=1 nan 3", "not finite"),
        ("is_linear=0", "is_linear=1", "linear tree"),
        ("tree_sizes=200", "tree_sizes=200 200", "lacks trees"),
        ("binary sigmoid:1", "multiclass num_class:9", "does not agree"),
        ("max_feature_idx=1", "max_feature_idx=99999999", "limits 0 to 9,999"),
    ],
)
def test_damage_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_model(MODEL.replace(old, new), "m.txt")


def test_a_corrupt_file_is_refused_or_runs_but_never_aborts():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(1500):
        text = list(MODEL)
        for place in rng.integers(len(text), size=2):
            text[place] = rng.choice([*"0123456789 -.e=\n", "", "99999"])
        try:
            model = parse_model("".join(text))
        except InputError:
            outcomes.add("refused")
        else:
            model.booster().predict(np.eye(3, len(model.features)) * 2)
            outcomes.add("ran")
    assert outcomes == {"refused", "ran"}


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lightgbm_text, "MAX_BYTES", 100)
    (tmp_path / "model.txt").write_text(MODEL)
    with pytest.raises(InputError, match="over the limit"):
        read_model(tmp_path / "model.txt")
