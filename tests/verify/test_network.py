import pytest

from edgetwin.component import Options
from edgetwin.errors import InputError
from edgetwin.export.networks.component import compile_network, compile_trajectory
from tests.compiled import compare, passes
from tests.networks import store_network


@pytest.mark.parametrize("name, slip", [("int8", 1), ("float", 1e-3), ("float", float("nan"))])
def test_one_wrong_output_fails_the_check(data, name, slip):
    def spoil(answers):
        answers["output"][20] += slip

    component = compile_network(data / f"nets/public/hello_world_{name}.tflite", Options())
    assert passes(compare(component))
    comparison = compare(component, change=spoil)
    assert not passes(comparison) and comparison.mismatches == 1


def test_our_own_network_fails_at_two_thousandths_of_its_range(tmp_path):
    store_network(tmp_path)

    def spoil(answers):
        column = answers["output"][:, 1]
        column[5] += (int(column.max()) - int(column.min())) // 400

    comparison = compare(compile_trajectory(tmp_path, Options()), change=spoil)
    assert not passes(comparison) and comparison.mismatches == 1


def test_a_few_rows_are_judged_by_the_models_range(data, tmp_path):
    (tmp_path / "rows.csv").write_text("0.5\n0.501\n")
    component = compile_network(data / "nets/trajectory_float.tflite", Options())
    assert passes(compare(component, data=tmp_path / "rows.csv"))


def test_data_with_nan_is_refused(data, tmp_path):
    (tmp_path / "rows.csv").write_text("0.5\nnan\n1\n")
    component = compile_network(data / "nets/public/hello_world_int8.tflite", Options())
    with pytest.raises(InputError, match="row 2"):
        compare(component, data=tmp_path / "rows.csv")
