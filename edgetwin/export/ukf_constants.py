"""A filter's set-up as the integers that the runtime (`et_ukf*.h`) and its template expect."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgetwin.arrays import IntArray
from edgetwin.export.ukf_formats import (
    COORDINATE_BITS,
    PER_RADIAN,
    SPEED_LIMIT,
    Formats,
    bits_to_hold,
)
from edgetwin.filter_setup import LONGEST_HORIZON, Channel, FilterSetup
from edgetwin.identify.ukf_belief import GATE, UNDERWEIGHT
from edgetwin.identify.ukf_model import Model
from edgetwin.identify.ukf_tracker import ALARM_DOUBT, JITTER, LONGEST_STEP, START_NOISE

ONE = 2.0**COORDINATE_BITS
LARGEST_POINT = 16  # a sigma point's coordinate stays below this
DRIFT_TICKS = 2**24  # drifts and rates are tabled for this long


@dataclass(frozen=True)
class Factor:
    """A real multiplier as mantissa / 2 ** shift."""

    mantissa: int
    shift: int

    @classmethod
    def of(cls, value: float) -> "Factor":
        shift = min(bits_to_hold(abs(value), 2**31 - 1), 62)
        return cls(round(value * 2.0**shift), shift)


@dataclass(frozen=True)
class BusTerms:
    """One bus's equation. Each factor is for the longest step and the largest coordinate."""

    index: int
    name: str
    reads: str
    machine: bool
    row: int  # of its speed, among the states and the loads' speeds
    divisor: int  # which parameter divides the equation
    damper: int  # which parameter is its damping
    push: Factor  # power to a step's change of speed, or of a load's angle
    turn: Factor  # speed to a step's change of angle
    damping: Factor  # speed to power
    rate: Factor  # power to rate of change of frequency, or to a load's speed


@dataclass(frozen=True)
class LineTerms:
    """A line from bus `first` to bus `second`, or to an infinite bus."""

    first: int
    second: int | None
    ends: tuple[int, ...]  # the buses on which it acts
    a: int  # power, with two more fraction bits
    g: int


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
            "MACHINES": len(model.swing.machines),
            "PARAMETERS": count,
            "STATES": model.states,
            "CHANNELS": 2 * model.buses,
            "SIZE": count + model.states,
            "ROWS": count + 2 * model.buses,
            "METERED": int(self.formats.metered),
            "FLOATING": int((self._anchors >= 0).any()),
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
            "SPREAD_LIMIT": 2**30 / math.sqrt(self.sizes()["SIZE"]),  # variances stay below 2^61
            "LEAST_THETA": ONE / tuning.coordinate_limit,
            "MOST_THETA": ONE * tuning.coordinate_limit,
            "RELEARN_SPREAD": ONE * tuning.relearn_spread,
            "PARAMETER_DRIFT": self._drift(tuning.parameter_drift * ONE),
            "FADING": 2.0**60 / self.ticks(2 * tuning.parameter_memory),
            "MISFIT_LEVEL": 2**20 * tuning.misfit_level,
            "LEAST_RATE": math.ldexp(self._least_rate, self._rate_bits),
            "MOST_STEPS": setup.most_steps,
            "LONGEST_GAP": self.ticks(tuning.longest_gap * setup.period),
            "LONGEST_HORIZON": self.ticks(self.longest_horizon),
        }
        return {name: round(value) for name, value in values.items()}

    def tables(self) -> dict[str, list[list[int]]]:
        """The rows of the tables of `et_ukf_tables.h`, and of the sine's."""
        model, buses = self.model, self.setup.buses
        units = np.exp2(self.formats.speed_bits)
        channels = [self._channel(bus.angle, k, PER_RADIAN) for k, bus in enumerate(buses)]
        channels += [self._channel(buses[k].speed, k, units[k]) for k in model.speed_order]
        parameters = [
            [
                p.coordinate(p.value) * ONE,
                *sorted(p.coordinate(end) * ONE for end in p.band),
                math.ldexp(p.scale, bits),
                p.inverse,
            ]
            for p, bits in zip(self.setup.parameters, self.formats.parameter_bits, strict=True)
        ]
        rates = np.ldexp(model.rate_terms, self._rate_bits)
        places = model.divisor, model.islands, self._anchors, model.swing.metered
        before, at, after = 2.0**30 * np.sin(np.add.outer([-0.5, 0, 0.5], range(256)) / 128 * np.pi)
        tables = {
            "parameters": parameters,
            "channels": channels,
            "buses": np.column_stack([*rates, *places]),
            "parabolas": np.column_stack([at, after - before, 2 * (after + before - 2 * at)]),
        }
        return {name: np.rint(rows).astype(np.int64).tolist() for name, rows in tables.items()}

    def start_factor(self) -> list[int]:
        factor = np.linalg.cholesky(self.setup.covariance)
        return [round(entry * ONE) for entry in factor[np.tril_indices_from(factor)]]

    def buses(self) -> list[BusTerms]:
        return [self._bus(k) for k in range(self.model.buses)]

    def lines(self) -> list[LineTerms]:
        """The lines that act on any bus."""
        swing, terms = self.model.swing, []
        for signs, a, g in zip(swing.incidence, swing.a, swing.g, strict=True):
            joined = np.flatnonzero(signs).tolist()
            if ends := tuple(k for k in joined if not swing.metered[k]):
                a, g = (round(math.ldexp(x, self.formats.power_bits + 2)) for x in (a, g))
                terms.append(LineTerms(joined[0], [*joined, None][1], ends, a, g))
        return terms

    def _bus(self, k: int) -> BusTerms:
        model, formats, bus = self.model, self.formats, self.setup.buses[k]
        machine, damper = k in formats.machines, len(formats.machines) + k
        step = math.ldexp(1, self._step_bits - formats.tick_bits)
        speed, power = 2.0 ** formats.speed_bits[k], 2.0**formats.power_bits
        response = LARGEST_POINT / model.scale[model.divisor[k]] / power
        sensors = {
            "angle": bus.angle.measured,
            "speed": bus.speed.measured,
            "metered": model.swing.metered[k],
            "setpoint": True,
        }
        return BusTerms(
            index=k,
            name=model.swing.buses[k],
            reads=", ".join(name for name, read in sensors.items() if read),
            machine=machine,
            row=model.buses + model.speed_order.tolist().index(k),
            divisor=int(model.divisor[k]),
            damper=damper,
            push=Factor.of(response * step * (speed if machine else PER_RADIAN)),
            turn=Factor.of(step * PER_RADIAN / speed),
            damping=Factor.of(LARGEST_POINT * model.scale[damper] * power / speed),
            rate=Factor.of(
                response * (2.0 ** formats.rocof_bits[k] / math.tau if machine else speed)
            ),
        )

    def _channel(self, channel: Channel, bus: int, unit: float) -> list[float]:
        return [
            np.clip(channel.typical * unit, 1 - 2**31, 2**31 - 1),
            channel.spread * unit,
            channel.noise * unit,
            min(channel.noise_ceiling * unit, 2 * SPEED_LIMIT),
            channel.noise_share * 2**31,
            self._drift(channel.drift * unit),
            bus,
            channel.measured,
        ]

    def _drift(self, per_root_second: float) -> float:
        seconds = math.ldexp(DRIFT_TICKS, -self.formats.tick_bits)
        return min(per_root_second * math.sqrt(seconds), 2.0**24 - 1)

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
