import numpy as np
import pytest

from edgetwin.component import Options
from edgetwin.dense import read_dense
from edgetwin.errors import CheckFailed
from edgetwin.export.networks.component import compile_trajectory
from edgetwin.export.networks.fixed import generate_fixed
from tests.compiled import STRICT_COMPILERS, compare, passes, sanitiser_report, warnings
from tests.models import needs
from tests.networks import store_network


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m0plus"])
@pytest.mark.parametrize("cancellation, width", [(0, 16), (200, 32)])
def test_the_narrowest_width_that_keeps_the_tolerance_is_used(
    tmp_path, cancellation, width, target
):
    store_network(tmp_path, cancellation=cancellation)
    component = compile_trajectory(tmp_path, Options())
    assert f"{width}-bit integers" in component.files["twin_network.h"]
    assert passes(compare(component, target))


def test_an_error_that_the_caller_would_magnify_widens_the_network(tmp_path):
    store_network(tmp_path)
    network = read_dense(tmp_path / "trajectory.json")

    def magnified(inputs, outputs):
        return 20 * network.error_shares(outputs, network(inputs)).max()

    assert generate_fixed(network, "net", effect=magnified).width == 32


def test_a_folder_without_a_trajectory_gives_no_network(tmp_path):
    assert compile_trajectory(tmp_path, Options()) is None


def test_a_network_beyond_32_bits_is_not_exported(tmp_path):
    store_network(tmp_path)
    network = read_dense(tmp_path / "trajectory.json")
    with pytest.raises(CheckFailed, match="even in 32 bits"):
        generate_fixed(network, "net", output_bits=[2, 2])


def test_inputs_outside_the_trained_range_are_limited_and_flagged(tmp_path):
    store_network(tmp_path)
    (tmp_path / "rows.csv").write_text("101,0,-5e6\n90,0,-5e6\n101,1,-5e6\n101,0,1e20\n")
    component, flags = compile_trajectory(tmp_path, Options()), []
    comparison = compare(
        component, data=tmp_path / "rows.csv", change=lambda a: flags.extend(a["limited"][:, 0])
    )
    assert passes(comparison) and flags == [0, 1, 1, 1]


@pytest.mark.slow
@needs("arm-none-eabi-gcc", "gcc")
@pytest.mark.parametrize("cancellation", [0, 200])
def test_both_widths_build_cleanly_and_run_under_sanitisers(tmp_path, cancellation):
    store_network(tmp_path, cancellation=cancellation)
    component = compile_trajectory(tmp_path, Options())
    for compiler in STRICT_COMPILERS:
        assert warnings(component, compiler, tmp_path) == "", compiler
    rows = np.random.default_rng(0).integers(-(2**31), 2**31, (500, 3)).astype(np.int32)
    assert not sanitiser_report(component, rows, tmp_path)
