"""What every identification method answers."""

from dataclasses import dataclass

import numpy as np

from edgetwin.arrays import Array


@dataclass(frozen=True)
class Fit:
    """Parameters in the order of `Swing.parameter_names`, and the motion that goes with them."""

    parameters: Array
    covariance: Array
    angle: Array  # (frames, buses), rad: the fitted value of every bus, measured or not
    speed: Array  # (frames, buses), rad/s
    angle_noise: Array  # (frames, buses): each measurement's standard deviation, as learnt
    speed_noise: Array
    history: Array  # (steps, parameters): the estimates as the method went


def widened(covariance: Array, least: Array | float) -> Array:
    """`covariance`, with no standard deviation below `least`."""
    lacking = np.maximum(np.square(least) - np.diag(covariance), 0)
    return np.asarray(covariance + np.diag(lacking))
