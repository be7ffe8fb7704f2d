"""The predictor PINN, compiled to take and give the filter's own number formats."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgetwin.arrays import Array
from edgetwin.export.networks.fixed import OUTPUT_ROOM, generate_fixed
from edgetwin.export.ukf_formats import COORDINATE_BITS, Formats, bits_to_hold
from edgetwin.identify.predictor import Predictor
from edgetwin.native.sources import runtime

ANGLE_BITS = 28  # of an input, in radians
TURN_BITS = 24  # of a change of angle, in radians


@dataclass(frozen=True)
class PredictorCode:
    """What `et_ukf_predictor.h` needs."""

    symbol: str
    files: dict[str, str]
    inputs: int
    shifts: list[int]  # from each row of G times the rates to that state's format
    knee: int
    per_horizon: int  # a share of the horizon is ticks times this, shifted
    per_horizon_shift: int


def compile_predictor(predictor: Predictor, formats: Formats, symbol: str) -> PredictorCode:
    """Each entry of G gets the format in which its product with a rate adds straight to its row."""
    form, machines = predictor.form, list(formats.machines)
    model, speed_bits = form.model, np.array(formats.speed_bits)
    input_bits = [
        *[ANGLE_BITS] * len(form.angles),
        *speed_bits[machines].tolist(),
        *[COORDINATE_BITS] * len(model.scale),
        *[formats.power_bits] * model.buses,
        COORDINATE_BITS,
    ]
    rate_bits = np.append(speed_bits, np.array(formats.rocof_bits)[machines])
    state_bits = np.append([TURN_BITS] * model.buses, speed_bits[machines])
    sizes = (OUTPUT_ROOM + 1) * np.abs(predictor.network.output_ranges).max(axis=1)
    room = np.reshape([bits_to_hold(size, 2**28) for size in sizes], (model.states, -1))
    shifts = np.minimum((room + rate_bits).min(axis=1) - state_bits, 60)
    output_bits = ((state_bits + shifts)[:, None] - rate_bits).ravel().tolist()
    code = generate_fixed(
        predictor.network,
        symbol,
        input_bits=input_bits,
        output_bits=output_bits,
        effect=partial(_effect, predictor),
    )
    per_tick = math.ldexp(1 / form.horizon, COORDINATE_BITS - formats.tick_bits)
    shift = bits_to_hold(per_tick, 2**30)
    return PredictorCode(
        symbol=symbol,
        files=code.files | runtime("et_ukf_predictor.h"),
        inputs=len(input_bits),
        shifts=shifts.tolist(),
        knee=round(math.ldexp(form.knee, COORDINATE_BITS)),
        per_horizon=math.floor(math.ldexp(per_tick * (1 - 2e-6), shift)),  # w stays within 1
        per_horizon_shift=shift,
    )


def _effect(predictor: Predictor, inputs: Array, matrices: Array) -> float:
    """The worst error that these matrices leave in a turn or a future speed, over its range."""
    form = predictor.form
    situations = form.situations(inputs)
    exact, rounded = (predictor(*situations, layers)[0] for layers in (None, lambda _: matrices))
    ranges = np.ptp(form.motion(situations[0], exact), axis=0)
    return float(np.abs((rounded - exact) / ranges).max())
