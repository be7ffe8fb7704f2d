"""A filter's set-up as the integers that the runtime (`et_ukf*.h`) and its template expect."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from edgetwin.arrays import IntArray
from edgetwin.component import Options
from edgetwin.export.ukf_formats import (
    COORDINATE_BITS,
    PER_RADIAN,
    SPEED_LIMIT,
    Formats,
    bits_to_hold,
)
from edgetwin.filter_setup import LONGEST_HORIZON, Channel, FilterSetup
from edgetwin.identify.ukf_belief import GATE, UNDERWEIGHT
from edgetwin.identify.ukf_heed import CALM, QUICK, watched_speeds
from edgetwin.identify.ukf_model import Model
from edgetwin.identify.ukf_tracker import (
    ALARM_DOUBT,
    JITTER,
    LONGEST_STEP,
    START_NOISE,
    SURE_SPREAD,
)

Row: TypeAlias = list["int | Row"]  # an initialiser in C

SWING_RUNTIME = (
    "et_fixed.h",
    "et_hints.h",
    "et_ukf_tables.h",
    "et_ukf_arithmetic.h",
    "et_ukf_swing.h",
)
ONE = 2.0**COORDINATE_BITS
TABLED_COORDINATE = 16  # a bus's factors are tabled for this, which no coordinate reaches


@dataclass(frozen=True)
class Constants:
    """Everything that the template fills in."""

    setup: FilterSetup
    formats: Formats

    @cached_property
    def model(self) -> Model:
        return Model.of(self.setup)

    def ticks(self, seconds: float) -> int:
        return round(math.ldexp(seconds, self.formats.tick_bits))

    @property
    def longest_horizon(self) -> float:
        return max(LONGEST_HORIZON, self.setup.horizon)

    def sizes(self) -> dict[str, int]:
        """Small numbers, of type int in C."""
        model, count = self.model, len(self.setup.parameters)
        return {
            "BUSES": model.buses,
            "LINES": len(model.swing.a),
            "LINE_ROOM": max(len(model.swing.a), 1),  # C has no empty array
            "MACHINES": len(model.swing.machines),
            "PARAMETERS": count,
            "STATES": model.states,
            "CHANNELS": 2 * model.buses,
            "SIZE": count + model.states,
            "ROWS": count + 2 * model.buses,
            "METERED": int(self.formats.metered),
            "FLOATING": int((self._anchors >= 0).any()),
            "QUICK_BITS": -round(math.log2(QUICK)),
            "CALM_BITS": -round(math.log2(CALM)),
            "STEP_BITS": self._step_bits,
            "RATE_SHIFT": self._rate_bits + self.formats.tick_bits,
            "MEMORY_BITS": self.setup.tuning.memory_bits,
            "GATE_BITS": round(math.log2(GATE)),
            "UNDERWEIGHT_BITS": -round(math.log2(UNDERWEIGHT)),
            "JITTER_BITS": -round(math.log2(JITTER)),
            "START_NOISE": round(START_NOISE),
            "ALARM_DOUBT": round(ALARM_DOUBT),
        }

    def constants(self) -> dict[str, int]:
        """Large numbers, of type int32_t in C."""
        setup, tuning = self.setup, self.setup.tuning
        values = {
            "SPREAD_LIMIT": 2**29.4 / math.sqrt(self.sizes()["SIZE"] + 2),  # variances < 2^59
            "LEAST_THETA": ONE / tuning.coordinate_limit,
            "MOST_THETA": ONE * tuning.coordinate_limit,
            "RELEARN_SPREAD": ONE * tuning.relearn_spread,
            "SURE_SPREAD": ONE * SURE_SPREAD,
            "FADING": 2.0**60 / self.ticks(2 * tuning.parameter_memory),
            "MISFIT_LEVEL": 2**20 * tuning.misfit_level,
            "LEAST_RATE": math.ldexp(self._least_rate, self._rate_bits),
            "MOST_STEPS": setup.most_steps,
            "LONGEST_GAP": self.ticks(tuning.longest_gap * setup.period),
            "LONGEST_HORIZON": self.ticks(self.longest_horizon),
        }
        return {name: round(value) for name, value in values.items()}

    def tables(self) -> dict[str, list[Row]]:
        """The rows of the tables of `et_ukf_tables.h`, and of the sine's."""
        model, buses = self.model, self.setup.buses
        units = np.exp2(self.formats.speed_bits)
        channels = [self._channel(bus.angle, k, PER_RADIAN) for k, bus in enumerate(buses)]
        by_sensor, by_prediction = watched_speeds(model, self.setup)
        watched = by_sensor + 2 * by_prediction
        channels += [
            self._channel(buses[k].speed, k, units[k], watched[k]) for k in model.speed_order
        ]
        nodes = np.cos(np.pi * np.arange(1, 8, 2) / 8) / 2  # Chebyshev's, about each table entry
        sines = 2.0**30 * np.sin(np.add.outer(nodes, range(128)) * math.tau / 128)
        cubics = np.linalg.solve(np.vander(nodes, increasing=True), sines).T
        return {
            "parameters": [self._parameter(i) for i in range(len(model.scale))],
            "channels": channels,
            "buses": [self._bus(k) for k in range(model.buses)],
            "lines": [self._line(k) for k in range(len(model.swing.a))] or [[0, 0, 0, 0]],
            "cubics": [_integers(*row) for row in cubics],
        }

    def per_scale(self) -> list[Row]:
        """From a parameter in its format to its ratio to its scale. Any int32 gives an int32."""
        units = np.ldexp(self.model.scale, self.formats.parameter_bits)
        return [_factor(ONE / unit) for unit in units]

    def template_values(self, options: Options) -> dict[str, object]:
        """What the filter's templates and the predictor's both read."""
        sizes = self.sizes()
        loops = {"UNROLLED": max(sizes["STATES"], sizes["LINES"]), "UNROLLED_ROWS": sizes["ROWS"]}
        return {
            "prefix": options.prefix,
            "optimize": options.optimize,
            "loops": loops,
            "setup": self.setup,
            "formats": self.formats,
            "ticks": {
                name: self.ticks(getattr(self.setup, name)) for name in ("period", "horizon")
            },
            "sizes": sizes,
            "constants": self.constants(),
            "tables": self.tables(),
        }

    def start_factor(self) -> list[int]:
        """The upper triangle U for which U U' is the coordinates' covariance at the start."""
        factor = np.linalg.cholesky(np.flip(self.setup.covariance))[::-1, ::-1]
        return [round(entry * ONE) for entry in factor[np.triu_indices_from(factor)]]

    def parameter_drift(self) -> Row:
        return self._drift(self.setup.tuning.parameter_drift * ONE)

    def _parameter(self, i: int) -> Row:
        parameter = self.setup.parameters[i]
        return _integers(
            parameter.coordinate(parameter.value) * ONE,
            *sorted(parameter.coordinate(end) * ONE for end in parameter.band),
            math.ldexp(parameter.scale, self.formats.parameter_bits[i]),
            parameter.inverse,
        )

    def _channel(self, channel: Channel, bus: int, unit: float, watched: int = 0) -> Row:
        sizes = _integers(
            np.clip(channel.typical * unit, 1 - 2**31, 2**31 - 1),
            channel.spread * unit,
            channel.noise * unit,
            min(channel.noise_ceiling * unit, 2 * SPEED_LIMIT),
            channel.noise_share * 2**31,
        )
        roles = _integers(bus, channel.measured, watched)
        return [*sizes, self._drift(channel.drift * unit), *roles]

    def _bus(self, k: int) -> Row:
        model, formats = self.model, self.formats
        machine = k in formats.machines
        step = math.ldexp(1, self._step_bits - formats.tick_bits)
        speed, power = 2.0 ** formats.speed_bits[k], 2.0**formats.power_bits
        response = TABLED_COORDINATE / model.scale[model.divisor[k]] / power
        damping = TABLED_COORDINATE * model.scale[len(formats.machines) + k] * power / speed
        push = response * step * (speed if machine else PER_RADIAN)
        decay = -push * damping * machine
        return [
            _factor(push, beside=decay),
            _factor(decay, beside=push),
            _factor(step * PER_RADIAN / speed),
            _factor(damping),
            _factor(response * (2.0 ** formats.rocof_bits[k] / math.tau if machine else speed)),
            *_integers(
                *(math.ldexp(term[k], self._rate_bits) for term in model.rate_terms),
                model.buses + model.speed_order.tolist().index(k),
                *(x[k] for x in (model.divisor, model.islands, model.groups, self._anchors)),
                model.swing.metered[k],
            ),
        ]

    def _line(self, k: int) -> Row:
        """A line between infinite buses acts on nothing."""
        swing = self.model.swing
        ends = np.flatnonzero(swing.incidence[k]).tolist()
        unit = 2.0 ** (self.formats.power_bits + 2) * bool(ends)
        return _integers(swing.a[k] * unit, swing.g[k] * unit, *[*(ends or [0]), -1][:2])

    def _drift(self, per_root_second: float) -> Row:
        """Limited, so that the longest gap adds less than 2^56."""
        per_tick = math.ldexp(per_root_second**2, -self.formats.tick_bits)
        return _factor(min(per_tick, 2.0**25), beside=1e-12)

    @cached_property
    def _anchors(self) -> IntArray:
        measured = np.array([bus.angle.measured for bus in self.setup.buses])
        return self.model.anchors(measured)

    @property
    def _least_rate(self) -> float:
        return 1 / (LONGEST_STEP * self.setup.period)

    @cached_property
    def _step_bits(self) -> int:
        """No step is as long as 2 ** this many ticks."""
        least = np.where(self.model.inverse, 1 / self.setup.tuning.coordinate_limit, 0)
        longest = 1.01 / max(self.model.rate(least), self._least_rate)
        return math.ceil(math.log2(self.ticks(longest)))

    @cached_property
    def _rate_bits(self) -> int:
        most = np.full(len(self.model.scale), self.setup.tuning.coordinate_limit)
        bits = bits_to_hold(max(self.model.rate(most), self._least_rate), 2**30)
        return min(bits, 62 - self.formats.tick_bits)


def _integers(*values: float) -> Row:
    return [round(float(value)) for value in values]


def _factor(value: float, beside: float = 0) -> Row:
    """A multiplier's mantissa and shift. The shift would also serve the multiplier `beside`."""
    shift = min(bits_to_hold(max(abs(value), abs(beside)), 2**31 - 1), 62)
    return _integers(value * 2.0**shift, shift)
