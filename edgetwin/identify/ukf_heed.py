"""How far the tracking filter's parameters heed a frame, as in `et_ukf_heed.h`.

In a still grid, noise in the power and in the states passes for information: power that moves
nothing, as if the inertia were vast. So a parameter learns only while the grid is seen to move.
"""

import numpy as np

from edgetwin.arrays import Array, Mask
from edgetwin.filter_setup import FilterSetup
from edgetwin.identify.ukf_model import Model

QUICK = 2.0**-2  # a frame's weight in a speed's quick average
CALM = 2.0**-7  # share of the recorded swing that is no motion, beside twice the noise
MOST_STIR = 4.0
CLEAR = 16  # a sensor shows motion if its recorded swing is this many times its noise


def watched_speeds(model: Model, setup: FilterSetup) -> tuple[Mask, Mask]:
    """(buses,): the speeds that are watched by their sensors; and those, in groups without such a
    sensor, that are watched by their prediction, which a glitch in the power can move."""
    speeds = [bus.speed for bus in setup.buses]
    clear = np.array([speed.measured and speed.spread > CLEAR * speed.noise for speed in speeds])
    return clear, ~np.isin(model.groups, model.groups[clear])


class Watch:
    """Each speed's stir: the furthest that its quick average has lately been from its slow one,
    as a multiple of what noise could cause. Speeds are in `Model.speed_order`."""

    def __init__(self, model: Model, setup: FilterSetup) -> None:
        order, speeds = model.speed_order, [setup.buses[k].speed for k in model.speed_order]
        owners = np.append(model.swing.machines, range(model.buses))  # of the parameters
        self._joined = np.equal.outer(model.groups[owners], model.groups[order])
        self._watched = [mask[order] for mask in watched_speeds(model, setup)]
        self._spread, self._noise_share = np.transpose([(c.spread, c.noise_share) for c in speeds])
        self._share = 2.0**-setup.tuning.memory_bits
        self._averages = np.full((2, model.buses), np.nan)
        self._stir = np.zeros(model.buses)

    @property
    def still(self) -> bool:
        return bool(self._stir.max() < 1)

    def heed(self, readings: Array, predicted: Array, noise: Array) -> Array:
        """For each parameter: 0 if the greatest stir in its group is 1, and 1 if that is 2."""
        speeds = np.select(self._watched, [readings, predicted], np.nan)
        before = np.where(np.isnan(self._averages), speeds, self._averages)
        after = before + [[QUICK], [self._share / 2]] * (speeds - before)
        self._averages = np.where(np.isnan(speeds), before, after)
        calm = 2 * (noise + self._noise_share * np.abs(speeds)) + CALM * self._spread
        ratio = np.minimum(np.abs(after[0] - after[1]) / calm, MOST_STIR)
        self._stir = np.fmax(self._stir * (1 - self._share), ratio)
        return np.asarray(np.clip((self._joined * self._stir).max(axis=1) - 1, 0, 1))
