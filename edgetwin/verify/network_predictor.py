"""The predictor on the device, against its form in float64 around its float .tflite."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array, Mask, Rows
from edgetwin.component import Interface
from edgetwin.dense import TOLERANCE, Span
from edgetwin.export.ukf_formats import (
    SPEED_LIMIT,
    Formats,
    from_fixed,
    from_turns,
    to_fixed,
    to_turns,
)
from edgetwin.filter_setup import read_filter_setup
from edgetwin.identify.predictor import PREDICTOR, Form, Predictor, forecast_errors
from edgetwin.litert import run_float
from edgetwin.verify.comparison import Comparison, ForeignData, Replay, Verdict
from edgetwin.verify.network_identified import read_inputs

AT_HORIZON, SOONER, OUTSIDE = 2000, 1000, 200  # seeded rows
SEED = 2**32  # beyond those that a predictor is trained or tried with
EDGE = 1e-3  # share of an input's half range, in which the flag may go either way

Situations = tuple[Array, Array, Array]  # points, net powers, and seconds ahead


def check(replay: Replay) -> Comparison:
    """Within 0.1% of each output's range; and the flag for the trained range is right."""
    predictor = Predictor.read(replay.model, read_filter_setup(replay.model))
    form, model, seeded = predictor.form, predictor.form.model, _seeded(predictor)
    layers = partial(run_float, (replay.model / f"{PREDICTOR}_float.tflite").read_bytes())
    given = seeded if replay.data is None else _read(form, replay.data)
    inside, outside = _places(predictor, given)
    if not inside.any():
        raise ForeignData(
            f"no row of {replay.data} lies in the predictor's trained range, so there is nothing "
            "to compare. The network's header gives that range."
        )
    formats = Formats.of(replay.interface)
    answers = replay.run(_encode(replay.interface, form, given))
    answered = answers["outside"][:, 0] == 0

    usual = predictor(*seeded, layers)[0]
    expected = usual if given is seeded else predictor(*given, layers)[0]
    angle = expected[:, : model.buses]  # the device's angles wrap, so whole turns do not show
    angle = angle + from_turns(answers["future_angle"] - to_turns(angle).astype(np.uint32))
    speed = from_fixed(answers["future_speed"], formats.speed_bits)
    future = np.hstack([angle, speed[:, model.swing.machines]])
    device, reference = form.motion(given[0], future), form.motion(given[0], expected)
    ranges = np.ptp(form.motion(seeded[0], usual)[:-OUTSIDE], axis=0)
    errors = np.abs((device - reference) / ranges).max(axis=1) * answered

    misflagged = np.where(answered, outside, inside & _fitting(form, formats, given, expected))
    verdicts = [
        Verdict("float .tflite", "share of an output's range", float(errors.max()), TOLERANCE),
        Verdict("trained range", "rows flagged wrongly", int(misflagged.sum()), 0),
    ]
    if replay.data is None and (kept := np.flatnonzero(answered[:AT_HORIZON])).size > 1:
        verdicts += _against_integration(form, seeded[0][kept], seeded[1][kept], future[kept])
    device[~answered] = reference[~answered] = np.nan
    buses, machines = model.swing.buses, model.swing.machines
    columns = *(f"turned_{bus}" for bus in buses), *(f"omega_{buses[k]}" for k in machines)
    mismatches = int(np.sum((errors > TOLERANCE) | misflagged))
    counts = {} if replay.data is None else {"outside_the_trained_range": int(np.sum(~answered))}
    return Comparison(tuple(verdicts), mismatches, columns, device, reference, counts)


def _seeded(predictor: Predictor) -> Situations:
    """Rows at the horizon, then at any time from 0, then with one input beyond its range."""
    form, random = predictor.form, np.random.default_rng(SEED)
    unit = random.uniform(-1, 1, (AT_HORIZON + SOONER + OUTSIDE, len(predictor.network.inputs)))
    unit[:, :-1] *= 1 - EDGE
    unit[:AT_HORIZON, -1], unit[AT_HORIZON, -1] = 1, -1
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


def _places(predictor: Predictor, situations: Situations) -> tuple[Mask, Mask]:
    """The rows that lie clearly inside the trained range, and those clearly outside."""
    unit = Span.of(predictor.network.input_ranges).to_unit(predictor.form.inputs(*situations))
    reach, ahead = np.abs(unit[:, :-1]).max(axis=1), situations[2] / predictor.form.horizon
    return (reach < 1 - EDGE) & (ahead < 1 + 1e-12), (reach > 1 + EDGE) | (ahead > 1 + EDGE)


def _fitting(form: Form, formats: Formats, situations: Situations, future: Array) -> Mask:
    """The rows whose present and future speeds lie clearly within their formats."""
    model, limits = form.model, 0.99 * SPEED_LIMIT / np.exp2(formats.speed_bits)
    now = np.abs(form.rates(*situations[:2])[:, : model.buses]) < limits
    later = np.abs(future[:, model.buses :]) < limits[model.swing.machines]
    return np.asarray(now.all(axis=1) & later.all(axis=1))


def _against_integration(form: Form, points: Array, power: Array, future: Array) -> list[Verdict]:
    """How good the forecast itself is. That depends on training, so it is reported, not judged."""
    errors = forecast_errors(form, points, power, form.horizon, future)
    return [
        Verdict("integration", f"{form.horizon:.3g} s ahead, {kind} share of range", error, None)
        for kind, error in zip(("worst", "RMS"), errors, strict=True)
    ]
