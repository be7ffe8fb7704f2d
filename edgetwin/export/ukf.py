"""An identified model's tracking filter as a C component."""

from pathlib import Path

from edgetwin.component import Component, Harness, Interface, Options
from edgetwin.errors import InputError
from edgetwin.export.ukf_constants import SWING_RUNTIME, Constants
from edgetwin.export.ukf_formats import Formats
from edgetwin.export.ukf_predictor import compile_predictor
from edgetwin.filter_setup import FilterSetup, Status, read_filter_setup
from edgetwin.identify.predictor import read_predictor
from edgetwin.native.sources import render, runtime
from edgetwin.network import Bus

MOST_STEPS = 8192  # that one frame may need; eight times what a usual frame does

_PARTS = ("matrix", "motion", "points", "leaps", "predict", "heed", "correct", "step", "forecast")
_MEANINGS = {
    Status.WAITING: "no frame has held a measurement yet",
    Status.RESTARTED: "angles and speeds were taken afresh from this frame",
    Status.SATURATED: "an input or a result met the end of its range",
    Status.OUTLIER: "a measurement was far off, and was given less weight",
    Status.OUTSIDE: "outside the predictor's trained range; integrated instead",
    Status.INERTIA_ALARM: "an inertia is clearly outside its band",
    Status.DAMPING_ALARM: "a damping is clearly outside its band",
    Status.MISFIT_ALARM: "the measurements no longer fit the model",
}


def compile_ukf(folder: Path, options: Options) -> Component:
    """The filter of the identified model in `folder`."""
    return compile_filter(read_filter_setup(folder), folder, options)


def compile_filter(setup: FilterSetup, folder: Path, options: Options) -> Component:
    """The filter that `setup` describes."""
    if setup.most_steps > MOST_STEPS:
        raise InputError(
            f"{folder}: the network's fastest mode needs {setup.most_steps // 8:,} integration "
            f"steps between two frames, and the filter allows {MOST_STEPS // 8:,}. Record at a "
            "higher rate, or leave the load with the least damping out of the network file."
        )
    formats = Formats.choose(setup)
    constants = Constants(setup, formats)
    trained = read_predictor(folder, setup)
    predictor = trained and compile_predictor(trained, formats, f"{options.prefix}_ukf_layers")
    values = constants.template_values(options) | {
        "flags": _MEANINGS.items(),
        "longest_horizon": constants.longest_horizon,
        "parameter_drift": constants.parameter_drift(),
        "start_factor": constants.start_factor(),
        "reads": [_reads(bus) for bus in setup.network.moving],
        "predictor": predictor,
    }
    files = runtime(*SWING_RUNTIME, *(f"et_ukf_{part}.h" for part in _PARTS))
    files |= {f"{options.prefix}_ukf.{kind}": render(f"ukf.{kind}.j2", **values) for kind in "hc"}
    files |= predictor.files if predictor else {}
    interface = Interface(
        name="ukf",
        check="ukf",
        inputs=formats.inputs,
        outputs=formats.outputs,
        details={"formats": formats.model_dump(mode="json")},
    )
    return Component(interface, folder, files, _harness(options.prefix, formats))


def _reads(bus: Bus) -> list[str]:
    """The members of a frame that matter for `bus`."""
    columns = {"angle": bus.angle, "speed": bus.speed, "metered": bus.electrical_power}
    setpoint = "setpoint" if isinstance(bus.power, str) else f"setpoint (it was {bus.power:.9g})"
    return [*(member for member, column in columns.items() if column is not None), setpoint]


def _harness(prefix: str, formats: Formats) -> Harness:
    name, macro = f"{prefix}_ukf", f"{prefix.upper()}_UKF"
    fields = ("angle", "speed", "setpoint", "missing", *["metered"] * formats.metered)
    copies = " ".join(f"frame.{field}[k] = {field}[k];" for field in fields)
    call = f"""{name}_frame frame;
    frame.elapsed = elapsed[0];
    for (int k = 0; k < {macro}_BUSES; ++k) {{ {copies} }}
    if (relearn[0]) {{ {name}_relearn(&state, relearn[0]); }}
    status[0] = {name}_step(&state, &frame);"""
    collect = f"""{name}_motion future;
    status[1] = {name}_forecast(&state, {macro}_HORIZON, &future);
    for (int k = 0; k < {macro}_BUSES; ++k) {{
        tracked_angle[k] = state.estimate.motion.angle[k];
        tracked_speed[k] = state.estimate.motion.speed[k];
        rocof[k] = state.estimate.rocof[k];
        forecast[k] = future.speed[k];
    }}
    for (int k = 0; k < {macro}_PARAMETERS; ++k) {{
        parameter[k] = state.estimate.parameter[k];
        deviation[k] = state.estimate.std[k];
    }}"""
    return Harness(call, f"{name}_state state", f"{name}_init(&state);", collect)
