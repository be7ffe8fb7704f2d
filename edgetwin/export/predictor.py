"""An identified model's predictor PINN as the `network` component: from state to future state."""

from pathlib import Path

from edgetwin.component import Component, Field, Harness, Interface, Options
from edgetwin.export.ukf_constants import SWING_RUNTIME, Constants
from edgetwin.export.ukf_formats import Formats
from edgetwin.export.ukf_predictor import compile_predictor
from edgetwin.filter_setup import read_filter_setup
from edgetwin.identify.predictor import PREDICTOR, Predictor
from edgetwin.native.sources import render, runtime


def compile_predictor_network(folder: Path, options: Options) -> Component | None:
    """None if the folder has no predictor, or `options` ask for the trajectory."""
    if options.network != PREDICTOR or not (folder / f"{PREDICTOR}.json").exists():
        return None
    setup, name = read_filter_setup(folder), f"{options.prefix}_network"
    predictor, formats = Predictor.read(folder, setup), Formats.choose(setup)
    constants = Constants(setup, formats)
    code = compile_predictor(predictor, formats, f"{name}_layers")
    values = constants.template_values(options) | {
        "predictor": code,
        "per_scale": constants.per_scale(),
        "ranges": predictor.ranges,
    }
    files = {f"{name}.{kind}": render(f"network_predictor.{kind}.j2", **values) for kind in "hc"}
    buses = len(setup.buses)
    interface = Interface(
        name="network",
        check="network_predictor",
        inputs=(
            Field(name="angle", dtype="uint32", count=buses),
            Field(name="speed", dtype="int32", count=buses),
            Field(name="parameter", dtype="int32", count=len(setup.parameters)),
            Field(name="power", dtype="int32", count=buses),
            Field(name="ticks", dtype="uint32"),
        ),
        outputs=(
            Field(name="future_angle", dtype="uint32", count=buses),
            Field(name="future_speed", dtype="int32", count=buses),
            Field(name="outside", dtype="uint16"),
        ),
        details={"network": PREDICTOR, "formats": formats.model_dump(mode="json")},
    )
    arguments = "angle, speed, parameter, power, ticks[0], future_angle, future_speed"
    harness = Harness(f"outside[0] = {name}_run({arguments});")
    return Component(interface, folder, runtime(*SWING_RUNTIME) | files | code.files, harness)
