"""The predictor on the device, against its form in float64 around its float .tflite."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array, Mask, Rows
from edgetwin.component import Interface
from edgetwin.dense import TOLERANCE, Span
from edgetwin.export.ukf_formats import Formats, from_fixed, from_turns, to_fixed, to_turns
from edgetwin.filter_setup import read_filter_setup
from edgetwin.identify.predictor import PREDICTOR, Form, Predictor, forecast_errors
from edgetwin.litert import run_float
from edgetwin.verify.comparison import Comparison, Replay, Verdict
from edgetwin.verify.network_identified import read_inputs

AT_HORIZON, SOONER, OUTSIDE = 2000, 1000, 200  # seeded rows
SEED = 2**32  # beyond those that a predictor is trained or tried with
EDGE = 1e-3  # share of an input's half range, in which the flag may go either way

Situations = tuple[Array, Array, Array]  # points, net powers, and seconds ahead


def check(replay: Replay) -> Comparison:
    """Within 0.1% of each output's range; and the flag for the trained range is right."""
    predictor = Predictor.read(replay.model, read_filter_setup(replay.model))
    form, model, seeded = predictor.form, predictor.form.model, _seeded(predictor)
    given = seeded if replay.data is None else _read(form, replay.data)
    rows = _encode(replay.interface, form, given)
    answers = replay.run(rows)
    device = np.hstack(
        [
            from_turns(answers["future_angle"] - rows["angle"]),
            from_fixed(answers["future_speed"], Formats.of(replay.interface).speed_bits),
        ]
    )

    content = (replay.model / f"{PREDICTOR}_float.tflite").read_bytes()
    reference = _motion(predictor, content, given)
    inside, outside = _places(predictor, given)
    misflagged = np.where(answers["outside"][:, 0], inside, outside)
    answered = answers["outside"][:, 0] == 0
    ranges = np.ptp(_motion(predictor, content, seeded)[:-OUTSIDE], axis=0)
    errors = np.abs((device - reference) / ranges).max(axis=1) * answered
    verdicts = [
        Verdict("float .tflite", "share of an output's range", float(errors.max()), TOLERANCE),
        Verdict("trained range", "rows flagged wrongly", int(misflagged.sum()), 0),
    ]
    if replay.data is None:
        verdicts += _against_integration(form, seeded, device)
    device[~answered] = reference[~answered] = np.nan
    columns = tuple(f"{kind}_{bus}" for kind in ("turned", "omega") for bus in model.swing.buses)
    mismatches = int(np.sum((errors > TOLERANCE) | misflagged))
    counts = {} if replay.data is None else {"outside_the_trained_range": int(np.sum(~answered))}
    return Comparison(tuple(verdicts), mismatches, columns, device, reference, counts)


def _seeded(predictor: Predictor) -> Situations:
    """Rows at the horizon, then at any time, then with one input beyond its range."""
    form, random = predictor.form, np.random.default_rng(SEED)
    unit = random.uniform(-1, 1, (AT_HORIZON + SOONER + OUTSIDE, len(predictor.network.inputs)))
    unit[:, :-1] *= 1 - EDGE
    unit[:AT_HORIZON, -1] = 1
    for row, column in enumerate(np.arange(OUTSIDE) % unit.shape[1], AT_HORIZON + SOONER):
        unit[row, column] = 1.02 * (1 if column == unit.shape[1] - 1 else random.choice([-1, 1]))
    points, power, span = form.situations(Span.of(predictor.network.input_ranges).from_unit(unit))
    turned = random.uniform(-math.pi, math.pi, power.shape)[:, form.model.islands]
    points[:, len(form.model.scale) :][:, : form.model.buses] += turned * (form.model.islands >= 0)
    return points, power, span


def _read(form: Form, data: Path) -> Situations:
    model, buses = form.model, form.model.swing.buses
    groups = (
        [f"delta_{bus}" for bus in buses] + [f"omega_{buses[k]}" for k in model.swing.machines],
        list(model.swing.parameter_names),
        [f"power_{bus}" for bus in buses],
        ["ahead"],
    )
    table = read_inputs(data, [name for group in groups for name in group])
    states, values, power, span = np.hsplit(table, np.cumsum([*map(len, groups[:-1])]))
    values = np.where(model.inverse, np.maximum(values, 1e-3 * model.scale), values)
    return np.hstack([model.coordinates(values), states]), power, np.maximum(span[:, 0], 0)


def _encode(interface: Interface, form: Form, situations: Situations) -> Rows:
    (points, power, span), formats, model = situations, Formats.of(interface), form.model
    coordinates, angle, speed = np.hsplit(points, np.cumsum([len(model.scale), model.buses]))
    rows = np.zeros(len(points), interface.input_dtype)
    rows["angle"] = to_turns(angle)
    rows["speed"] = to_fixed(speed @ np.eye(model.buses)[model.swing.machines], formats.speed_bits)
    rows["parameter"] = to_fixed(model.parameters(coordinates), formats.parameter_bits)
    rows["power"] = to_fixed(power, formats.power_bits)
    rows["ticks"][:, 0] = to_fixed(span, formats.tick_bits)
    return rows


def _motion(predictor: Predictor, tflite: bytes, situations: Situations) -> Array:
    """How far each bus turns (rad), then each bus's future speed (rad/s)."""
    (points, power, span), model = situations, predictor.form.model
    coordinates, states = np.hsplit(points, [len(model.scale)])
    future, _ = predictor(points, power, span, partial(run_float, tflite))
    speeds = model.swing.derivative(future, model.parameters(coordinates), power)
    return np.hstack([(future - states)[:, : model.buses], speeds[:, : model.buses]])


def _places(predictor: Predictor, situations: Situations) -> tuple[Mask, Mask]:
    """The rows that lie clearly inside the trained range, and those clearly outside."""
    unit = Span.of(predictor.network.input_ranges).to_unit(predictor.form.inputs(*situations))
    reach, ahead = np.abs(unit[:, :-1]).max(axis=1), situations[2] / predictor.form.horizon
    return (reach < 1 - EDGE) & (ahead < 1 + 1e-12), (reach > 1 + EDGE) | (ahead > 1 + EDGE)


def _against_integration(form: Form, seeded: Situations, device: Array) -> list[Verdict]:
    """How good the forecast itself is. That depends on training, so it is reported, not judged."""
    (points, power, _), model = (each[:AT_HORIZON] for each in seeded), form.model
    turned, speed = np.hsplit(device[:AT_HORIZON], 2)
    angle = points[:, len(model.scale) :][:, : model.buses]
    future = np.hstack([angle + turned, speed[:, model.swing.machines]])
    errors = forecast_errors(form, points, power, form.horizon, future)
    return [
        Verdict("integration", f"{form.horizon:.3g} s ahead, {kind} share of range", error, None)
        for kind, error in zip(("worst", "RMS"), errors, strict=True)
    ]
