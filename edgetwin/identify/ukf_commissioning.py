"""From an identified model and its record to the tracking filter's set-up. No hand scaling."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.errors import InputError
from edgetwin.filter_setup import LONGEST_HORIZON, BusSetup, Channel, FilterSetup, Parameter, Tuning
from edgetwin.identify.fit import Fit
from edgetwin.identify.ukf_model import Model
from edgetwin.identify.windows import power_noise
from edgetwin.measurements import Measurements
from edgetwin.network import Network
from edgetwin.records.sampling import sample_rate
from edgetwin.swing import Swing

WIDEST_BAND = 90  # percent
INERTIA_ALLOWANCE = 0.15  # how far a coordinate may have moved since commissioning
DAMPING_ALLOWANCE = 0.02
LEAST_NOISE = 0.002  # share of a channel's swing; no sensor or model is better than this
MOST_NOISE = 0.15  # share of a channel's swing
PROCESS_NOISE = 0.02  # share of a channel's noise, per frame
LEAST_ANGLE_NOISE = 4e-5  # rad; this and the next stand well above the device's rounding
LEAST_SPEED_NOISE = 2.0**-15  # share of the speed's range
LEAST_SPEED_RANGE = 2.0  # rad/s
LOAD_ROOM = 8  # a load's speed follows every doubt in the angles at once, and needs more range


@dataclass(frozen=True)
class Bands:
    """How far an estimate may move without an alarm, in percent of its commissioned value."""

    inertia: float = 15
    damping: float = 30

    def __post_init__(self) -> None:
        for name, percent in vars(self).items():
            if not 1 <= percent <= WIDEST_BAND:
                raise InputError(
                    f"--{name}-band is {percent:g}. Give a percentage from 1 to {WIDEST_BAND}."
                )


USUAL_BANDS = Bands()


def commission(measurements: Measurements, fit: Fit, bands: Bands = USUAL_BANDS) -> FilterSetup:
    """The set-up of a filter that starts from `fit` and expects the sensors of `measurements`."""
    network = _with_known_lines(measurements.network, fit.parameters)
    count = len(Swing.of(network).parameter_names)
    model = Model.around(network, fit.parameters[:count])
    coordinates = model.coordinates(fit.parameters[:count])
    period = 1 / sample_rate(measurements.time)
    covariance = _covariance(model, coordinates, fit.covariance[:count, :count])
    inertia = np.arange(count) < len(model.swing.machines)
    allowance = np.where(inertia, INERTIA_ALLOWANCE, DAMPING_ALLOWANCE)
    tuning = Tuning(
        parameter_memory=max(Tuning().parameter_memory, Tuning().longest_gap * period),
        memory_bits=min(max(Tuning().memory_bits, round(math.log2(0.1 / period))), 12),
    )
    return FilterSetup(
        network=network,
        period=period,
        parameters=_parameters(model, coordinates, np.sqrt(covariance.diagonal()), bands),
        covariance=(covariance + np.diag(allowance**2)).tolist(),
        buses=_buses(model, measurements, fit, period),
        most_steps=max(16, 8 * math.ceil(period * model.rate(coordinates))),
        horizon=max(_horizon(model, coordinates), period),
        tuning=tuning,
    )


def _with_known_lines(network: Network, parameters: Array) -> Network:
    """The device watches inertia and damping; a change in a line is a misfit."""
    strengths = Swing.of(network).split(parameters)[2]
    pairs = zip(network.lines, strengths, strict=True)
    lines = tuple(line.model_copy(update={"a": float(a)}) for line, a in pairs)
    return network.model_copy(update={"lines": lines})


def _horizon(model: Model, coordinates: Array) -> float:
    """Half a period of the fastest swing that there can be, or 64 of the shortest time constant."""
    rates = model.rate_terms[0].max() / math.pi, model.rate(coordinates) / 64, 1 / LONGEST_HORIZON
    return float(1 / max(rates))


def _covariance(model: Model, coordinates: Array, covariance: Array) -> Array:
    """The fit's covariance in coordinates. An undetermined parameter gets a wide, finite one."""
    widest = Tuning().relearn_spread ** 2
    slope = model.sensitivity(coordinates)
    covariance = covariance / np.outer(slope, slope)
    known = covariance.diagonal() < widest
    covariance = np.where(np.outer(known, known), covariance, np.diag(~known * widest))
    values, vectors = np.linalg.eigh(np.nan_to_num(covariance))
    positive: Array = (vectors * np.maximum(values, 0)) @ vectors.T
    return positive


def _parameters(
    model: Model, coordinates: Array, std: Array, bands: Bands
) -> tuple[Parameter, ...]:
    """A band is never narrower than commissioning could tell."""
    inertia = np.arange(len(std)) < len(model.swing.machines)
    share = np.clip(300 * std, np.where(inertia, bands.inertia, bands.damping), WIDEST_BAND) / 100
    values, widths = model.parameters(coordinates), share * model.scale
    columns = model.swing.parameter_names, values, model.scale, model.inverse.tolist(), widths
    return tuple(
        Parameter(
            name=name,
            value=value,
            scale=scale,
            inverse=inverse,
            band=(value - by, value + by),
        )
        for name, value, scale, inverse, by in zip(*columns, strict=True)
    )


def _buses(model: Model, record: Measurements, fit: Fit, period: float) -> tuple[BusSetup, ...]:
    ranges = _speed_ranges(model, fit)
    angles = _angles(model, record, fit, period)
    speeds = _speeds(model, record, fit, period, ranges)
    peaks = np.maximum(np.abs(record.setpoint), np.abs(record.metered)).max(axis=0)
    return tuple(
        BusSetup(angle=angle, speed=speed, speed_range=reach, power_peak=peak)
        for angle, speed, reach, peak in zip(angles, speeds, ranges, peaks, strict=True)
    )


def _speed_ranges(model: Model, fit: Fit) -> Array:
    """Far beyond the record, and beyond what a swing of a radian would cause."""
    peaks = np.abs(fit.speed).max(axis=0)
    shared = peaks[model.swing.machines].max(initial=0)  # the whole grid may drift together
    physical = model.rate_terms[1].copy()
    physical[model.loads] *= LOAD_ROOM
    needed = np.maximum(np.maximum(16 * np.maximum(peaks, shared), physical), LEAST_SPEED_RANGE)
    return np.asarray(np.exp2(np.ceil(np.log2(needed))))


def _angles(model: Model, record: Measurements, fit: Fit, period: float) -> list[Channel]:
    measured = np.isfinite(record.angle).sum(axis=0) > 0
    time = record.time - record.time.mean()
    trend = np.outer(time, time @ fit.angle / (time @ time))
    relative = model.relative(fit.angle)
    swing = _swing(np.maximum(np.ptp(fit.angle - trend, axis=0), np.ptp(relative, axis=0)))
    # An angle's size says nothing once it wraps, so the filter assumes its noisier frames.
    noise = np.quantile(np.nan_to_num(fit.angle_noise), 0.9, axis=0) * measured
    noise = np.clip(np.maximum(noise, LEAST_NOISE * swing), LEAST_ANGLE_NOISE, 1)
    # Noise that grows with the angle has no bound, since angles drift.
    floor, share = _noise_laws(fit.angle, fit.angle_noise, measured)
    unbounded = share * np.abs(fit.angle).max(axis=0) > 2 * floor
    ceiling = np.where(unbounded, 1, np.maximum(MOST_NOISE * swing, 2 * noise).clip(max=1))
    widest = 0.5 / math.sqrt(len(model.scale) + model.states)  # keeps sigma points nearly linear
    drift = _drift(model, record, noise, period, model.loads)
    return [
        Channel(
            measured=bool(measured[k]),
            typical=math.remainder(relative[:, k].mean(), math.tau),
            spread=min(max(swing[k], 4 * noise[k]), widest),
            noise=noise[k],
            noise_ceiling=ceiling[k],
            noise_share=0,
            drift=drift[k],
        )
        for k in range(model.buses)
    ]


def _speeds(
    model: Model, record: Measurements, fit: Fit, period: float, ranges: Array
) -> list[Channel]:
    measured = np.isfinite(record.speed).sum(axis=0) > 0
    swing = _swing(np.ptp(fit.speed, axis=0))
    noise, share = _noise_laws(fit.speed, fit.speed_noise, measured)
    least = LEAST_SPEED_NOISE * ranges
    least[model.loads] /= LOAD_ROOM
    noise = np.clip(np.maximum(noise, LEAST_NOISE * swing), least, ranges / 8)
    drift = _drift(model, record, noise, period, model.swing.machines)
    drift[model.loads] = 0  # a load's speed is no state
    return [
        Channel(
            measured=bool(measured[k]),
            typical=fit.speed[:, k].mean(),
            spread=min(max(swing[k], 4 * noise[k]), ranges[k] / 8),
            noise=noise[k],
            noise_ceiling=max(MOST_NOISE * swing[k], 2 * noise[k]),
            noise_share=min(share[k], 0.5),
            drift=drift[k],
        )
        for k in range(model.buses)
    ]


def _swing(spans: Array) -> Array:
    """A bus that hardly moved in the record may move like the others next time."""
    return np.maximum(spans, np.median(spans) / 4)


def _noise_laws(values: Array, noise: Array, measured: Mask) -> Array:
    """Each bus's floor, and each bus's share."""
    pairs = zip(values.T, (np.nan_to_num(noise) * measured).T, strict=True)
    return np.transpose([_noise_law(*pair) for pair in pairs])


def _noise_law(values: Array, noise: Array) -> tuple[float, float]:
    """The floor and the share for which noise² is nearest to floor² + (share * value)²."""
    if not (known := noise > 0).any():
        return 0.0, 0.0
    terms = np.column_stack([np.ones(known.sum()), values[known] ** 2]) / noise[known, None] ** 2
    floor, share = np.sqrt(nnls(terms, np.ones(known.sum()))[0])
    return float(floor), float(share)


def _drift(
    model: Model, record: Measurements, noise: Array, period: float, driven: IntArray
) -> Array:
    """Process noise per root second. Noise on measured power acts on the `driven` buses."""
    kick = np.zeros(model.buses)
    kick[driven] = (power_noise(record) * period / model.scale[model.divisor])[driven]
    drift: Array = np.hypot(PROCESS_NOISE * noise, kick) / math.sqrt(period)
    return drift
