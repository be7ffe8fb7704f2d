"""A stored network of our own, without training."""

import numpy as np

from edgetwin.dense import Signal
from edgetwin.identify.quantise import write_networks


def store_network(folder, cancellation=0.0):
    """3-20-20-2 in awkward units. Two twin neurons get output weights of ±`cancellation`."""
    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(0, inputs**-0.5, (inputs, outputs)), rng.normal(0, 0.2, outputs))
        for inputs, outputs in ((3, 20), (20, 20), (20, 2))
    ]
    layers[1][0][:, 1], layers[1][1][1] = layers[1][0][:, 0] * 1.002, layers[1][1][0]
    layers[2][0][:2] += [[cancellation], [-cancellation]]
    inputs = [
        Signal(name="t", unit="s", offset=101, scale=1),
        Signal(name="*/ω", unit="rad/s", scale=1e-4, note="??/"),
        Signal(name="p", unit="W", offset=-5e6, scale=2e6),
    ]
    outputs = [Signal(name="f", unit="Hz", offset=60, scale=0.1), Signal(name="a", unit="rad")]
    sample = rng.uniform([100, -1e-4, -7e6], [102, 1e-4, -3e6], (1500, 3))
    return write_networks(folder, "trajectory", layers, sample, inputs, outputs), layers, sample
