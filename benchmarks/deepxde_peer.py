"""The same PINN in DeepXDE. It runs in an environment of its own, and imports nothing of ours.

python deepxde_peer.py CASE.json

Float64, 2 x 30 tanh, scaled input and outputs, 200 collocation points, logarithmic parameters
that start at 1, 5,000 steps of Adam and then up to 10,000 of L-BFGS.
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ["DDE_BACKEND"] = "tensorflow.compat.v1"

import deepxde as dde
import numpy as np
from deepxde.backend import tf


def fit(case: dict) -> list[float]:
    times, angle, speed = (np.array(case[key]) for key in ("time", "angle", "speed"))
    incidence, a, power = (np.array(case[key]) for key in ("incidence", "a", "power"))
    machines, buses = case["machines"], angle.shape[1]
    logarithms = [dde.Variable(0.0, dtype=tf.float64) for _ in range(len(machines) + buses)]
    m = dict(zip(machines, logarithms, strict=False))
    d = logarithms[len(machines) :]

    def swing(t, delta):
        flow = (a * tf.sin(delta @ incidence.T)) @ incidence - power
        rows = []
        for k in range(buses):
            row = tf.exp(d[k]) * dde.grad.jacobian(delta, t, i=k) + flow[:, k : k + 1]
            if k in m:
                row += tf.exp(m[k]) * dde.grad.hessian(delta, t, component=k)
            rows.append(row / np.abs(power).max())
        return rows

    def rate(k):
        return lambda t, delta, _: dde.grad.jacobian(delta, t, i=k)

    at = times[:, None]
    seen = [dde.icbc.PointSetBC(at, angle[:, [k]], component=k) for k in range(buses)]
    seen += [dde.icbc.PointSetOperatorBC(at, speed[:, [k]], rate(k)) for k in range(buses)]
    weights = [1.0] * buses + list(1 / angle.var(axis=0)) + list(1 / speed.var(axis=0))
    span = dde.geometry.TimeDomain(times[0], times[-1])
    network = dde.nn.FNN([1, 30, 30, buses], "tanh", "Glorot uniform")
    network.apply_feature_transform(lambda t: 2 * (t - times[0]) / np.ptp(times) - 1)
    network.apply_output_transform(lambda _, y: angle.mean(axis=0) + angle.std(axis=0) * y)
    model = dde.Model(dde.data.PDE(span, swing, seen, num_domain=200), network)
    model.compile("adam", lr=1e-3, loss_weights=weights, external_trainable_variables=logarithms)
    model.train(iterations=5000, display_every=5000)
    dde.optimizers.set_LBFGS_options(maxiter=10_000)
    model.compile("L-BFGS", loss_weights=weights, external_trainable_variables=logarithms)
    model.train(display_every=10_000)
    return np.exp(model.sess.run(logarithms)).tolist()


if __name__ == "__main__":
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(0)
    began = time.perf_counter()
    parameters = fit(json.loads(Path(sys.argv[1]).read_text()))
    print(json.dumps({"parameters": parameters, "fit_seconds": time.perf_counter() - began}))
