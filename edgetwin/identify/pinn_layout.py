"""How many networks a record needs, which time each covers, and where its units start."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify import polynomials
from edgetwin.identify.collocation import Motion
from edgetwin.identify.pinn_network import TrajectoryNetwork, staircase
from edgetwin.identify.quadrature import graded
from edgetwin.identify.record import Record
from edgetwin.identify.windows import Window, stretches

_GRADINGS = (0.0, 3.0, 6.0, 9.0, 12.0)
_SAMPLES_PER_UNIT = 4


@dataclass(frozen=True)
class Placement:
    """One network's window, and how much its units crowd towards the start."""

    window: Window
    grading: float


def lay_out(
    record: Record, rough: Motion, widths: Sequence[int], tolerance: float
) -> Iterator[Placement]:
    """The longest windows in which untrained units can follow the speeds of the polynomial
    motion `rough`, to within `tolerance` of their ranges."""
    speeds = polynomials.speed_ranges(rough)
    edges = np.array([basis.window.start for basis in rough.bases])
    lengths = np.array([basis.window.length for basis in rough.bases])
    for rest in stretches(record.measurements):
        while True:
            # The polynomials' own windows bound the search, so it ends whatever the tolerance.
            first = int(np.searchsorted(edges, rest.start, "right")) - 1
            length, least = lengths[first : first + 8].sum(), lengths[first : first + 2].min() / 2
            while True:
                parts = int(np.ceil(rest.length / length - 1e-9))
                length = rest.length / parts
                errors = [
                    np.max(_error(rough, rest.start, length, tuple(widths), grading) / speeds)
                    for grading in _GRADINGS
                ]
                if min(errors) < tolerance or length <= least:
                    break
                length *= 0.8
            grading = _GRADINGS[int(np.argmin(errors))]
            if parts == 1:
                yield Placement(rest, grading)
                break
            window, rest = rest.cut(rest.start + length, record.measurements.time)
            yield Placement(window, grading)


def _error(
    rough: Motion, start: float, length: float, widths: tuple[int, ...], grading: float
) -> Array:
    """(buses,): the RMS of the speed that the untrained units cannot represent."""
    places, span = _reach(widths, grading)
    speed = polynomials.evaluate(rough, start + length * places)[1]
    return np.asarray(np.sqrt(np.mean((speed - span @ (span.T @ speed)) ** 2, axis=0)))


@cache
def _reach(widths: tuple[int, ...], grading: float) -> tuple[Array, Array]:
    """Places from 0 to 1, and an orthonormal basis of the units' speeds there."""
    count = _SAMPLES_PER_UNIT * max(widths)
    places = graded((np.arange(count) + 0.5) / count, grading)[0]
    unit = Window(0, 1, slice(0), slice(0), joined=False)
    network = TrajectoryNetwork(unit, staircase(widths, grading, seed=0), 1)
    rates = network.features(places)[1, :, 1:].numpy()
    left, singular, _ = np.linalg.svd(rates / np.linalg.norm(rates, axis=0), full_matrices=False)
    return places, left[:, singular > 1e-5 * singular[0]]
