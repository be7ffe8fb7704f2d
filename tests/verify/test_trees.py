import numpy as np
import pytest

from edgetwin.component import Options
from edgetwin.export.trees.component import compile_trees
from edgetwin.lightgbm_text import read_model
from edgetwin.verify.trees_inputs import edge_inputs
from tests.compiled import compare, passes
from tests.models import train_trees


@pytest.fixture(scope="module")
def component(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "model.txt"
    train_trees(path, seed=0)
    return compile_trees(path, Options(probabilities=True))


@pytest.mark.parametrize("field", ["scores", "label", "probabilities"])
def test_one_wrong_answer_fails_the_check(component, field):
    def spoil(answers):
        answers[field][7, 0] ^= 1 if field == "label" else 512

    comparison = compare(component, change=spoil)
    assert not passes(comparison) and comparison.mismatches == 1


def test_a_class_that_differs_in_a_near_tie_is_counted_apart(tmp_path):
    path = tmp_path / "model.txt"
    path.write_text(
        "tree\nnum_class=1\nmax_feature_idx=0\nobjective=binary sigmoid:1\nfeature_names=x\n\n"
        "Tree=0\nnum_leaves=2\nnum_cat=0\nsplit_feature=0\nthreshold=1\ndecision_type=2\n"
        "left_child=-1\nright_child=-2\nleaf_value=1e-7 1\n\nend of trees\n"
    )
    comparison = compare(compile_trees(path, Options()))
    assert passes(comparison) and comparison.counts["near_ties"] > 0


def test_seeded_inputs_reach_every_leaf_even_400_levels_down(data):
    model = read_model(data / "trees/cases/deep_chain_400/model.txt")
    assert len(np.unique(model.booster().predict(edge_inputs(model), pred_leaf=True))) == 401
