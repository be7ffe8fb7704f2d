import lightgbm
import numpy as np
import pytest

from benchmarks.model_zoo import random_trees
from edgetwin.component import Options
from edgetwin.errors import InputError
from edgetwin.export.trees.component import compile_trees
from edgetwin.lightgbm_text import read_model
from edgetwin.verify.trees_inputs import edge_inputs
from edgetwin.workflows.measuring import measure
from tests.compiled import STRICT_COMPILERS, compare, passes, sanitiser_report, warnings
from tests.models import needs

CASES = (
    "categorical custom_binary custom_focal_multiclass deep_chain_400 f32_at_threshold "
    "nan_only_split_inf_input nan_seen_in_training rf zero_as_missing"
)


def random_component(seed, folder, optimize):
    path = folder / "model.txt"
    path.write_text(random_trees(seed))
    classifies = read_model(path).task != "regression"
    return compile_trees(path, Options("twin", optimize, seed % 3 == 0, classifies))


def stumps(path, leaves, objective="regression"):
    """A model with a tree of one split for each pair of `leaves`."""
    trees = "".join(
        f"Tree={k}\nnum_leaves=2\nnum_cat=0\nsplit_feature=0\nthreshold={k / 7}\n"
        f"decision_type=2\nleft_child=-1\nright_child=-2\nleaf_value={a} {b}\n\n"
        for k, (a, b) in enumerate(leaves)
    )
    header = f"tree\nnum_class=1\nmax_feature_idx=0\nobjective={objective}\nfeature_names=*/x??/\n"
    path.write_text(f"{header}\n{trees}end of trees\n")
    return path


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize("case", CASES.split())
def test_awkward_models_give_the_recorded_scores(data, case, optimize):
    folder = data / "trees" / "cases" / case
    component = compile_trees(folder / "model.txt", Options(optimize=optimize))
    comparison = compare(component, data=folder / "inputs.csv")
    recorded = np.loadtxt(folder / "expected_raw.csv", delimiter=",", ndmin=2)
    assert passes(comparison)
    assert abs(comparison.device - recorded).max() <= 1e-3


@pytest.mark.parametrize("seed", range(12))
def test_random_models_follow_lightgbm_on_their_thresholds(tmp_path, seed):
    component = random_component(seed, tmp_path, ["speed", "size"][seed // 2 % 2])
    comparison = compare(component)
    assert passes(comparison)
    assert comparison.verdicts[0].error <= component.interface.details["error_bound"] * 1.001


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize(
    "leaves, objective",
    [
        ([(1e9, 1e9 + 1), (0.25, -0.5)], "regression"),
        ([(-4e7, 3e7), (0.01, 0.02)], "binary sigmoid:2"),
        ([(3e-12, 5e-12), (1e-12, 0)], "regression"),
        ([(2.5, 2.5)], "regression"),
    ],
    ids=["large offset", "diverged", "tiny", "constant"],
)
def test_scores_of_any_size_keep_their_tolerance(tmp_path, leaves, objective, optimize):
    options = Options(optimize=optimize, probabilities=objective != "regression")
    assert passes(compare(compile_trees(stumps(tmp_path / "m.txt", leaves, objective), options)))


@pytest.mark.slow
@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_3000_trees_stay_within_the_tolerance(tmp_path, optimize):
    leaves = np.random.default_rng(0).normal(0, 0.05, (3000, 2))
    path = stumps(tmp_path / "m.txt", leaves, "binary sigmoid:1")
    assert passes(compare(compile_trees(path, Options(optimize=optimize))))


def test_linear_trees_are_refused_by_name(data):
    with pytest.raises(InputError, match="linear tree"):
        compile_trees(data / "trees/cases/linear_tree/model.txt", Options())


def test_a_regression_has_no_probabilities(tmp_path):
    with pytest.raises(InputError, match="Leave out --probabilities"):
        compile_trees(stumps(tmp_path / "m.txt", [(0, 1)]), Options(probabilities=True))


def test_a_hostile_feature_name_stays_text(tmp_path):
    component = compile_trees(stumps(tmp_path / "m.txt", [(0, 1)]), Options())
    assert warnings(component, "16-bit int", tmp_path) == ""


@pytest.mark.parametrize(
    "optimize, instructions, flash", [("speed", 2443, 22100), ("size", 7530, 9470)]
)
def test_the_benchmark_model_keeps_its_cost(data, optimize, instructions, flash):
    component = compile_trees(data / "trees/small.txt", Options(optimize=optimize))
    inputs = np.loadtxt(data / "trees/inputs.csv", np.float32, delimiter=",")
    measured = measure(component, inputs.view(component.interface.input_dtype)[:, 0])
    expected = lightgbm.Booster(model_file=data / "trees/small.txt").predict(inputs).argmax(axis=1)
    assert np.array_equal(measured.outputs["label"][:, 0], expected)
    assert measured.instructions.mean() <= instructions and measured.flash_bytes <= flash


@pytest.mark.slow
@needs("arm-none-eabi-gcc", "gcc")
@pytest.mark.parametrize("seed", range(12))
def test_random_models_build_cleanly_and_run_under_sanitisers(tmp_path, seed):
    component = random_component(seed, tmp_path, ["speed", "size"][seed // 2 % 2])
    for compiler in STRICT_COMPILERS:
        assert warnings(component, compiler, tmp_path) == "", compiler
    assert not sanitiser_report(component, edge_inputs(read_model(component.model)), tmp_path)
