"""Train a Keras model for a given time, by the gradient of the focal loss that the trees use."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgetwin.arrays import Array, IntArray
from edgetwin.compare.contest import Choice, Contest, Values
from edgetwin.compare.scaler import Scaler
from edgetwin.diagnose.boosting import SEARCH_SPACE
from edgetwin.diagnose.focal_loss import focal_loss
from edgetwin.diagnose.objective import STEPS
from edgetwin.identify.quiet_tensorflow import tf

# The share of the first learning rate, by the share of the trial that has passed.
SCHEDULERS: dict[str, Callable[[float], float]] = {
    "cosine": lambda passed: (1 + math.cos(math.pi * passed)) / 2,
    "exponential": lambda passed: math.pow(0.02, passed),
    "constant": lambda _: 0.5,
}
OPTIMISERS: dict[str, tuple[Callable[[], Any], float]] = {  # each with its first learning rate
    "adam": (tf.keras.optimizers.Adam, 0.01),
    "rmsprop": (tf.keras.optimizers.RMSprop, 0.005),
    "sgd": (lambda: tf.keras.optimizers.SGD(momentum=0.9), 0.1),
}
_BATCH = 2048  # rows scored at once


@dataclass(frozen=True)
class Snapshot:
    """A model with the weights that it had at one step."""

    model: Any
    predict: Any
    weights: list[Values]
    scaler: Scaler

    def __call__(self, values: Values) -> Array:
        self.model.set_weights(self.weights)
        batches = np.split(self.scaler(values), range(_BATCH, len(values), _BATCH))
        return np.concatenate([self.predict(batch).numpy() for batch in batches], dtype=float)


def descend(
    contest: Contest, scaler: Scaler, model: Any, settings: Choice, deadline: float
) -> Iterator[Snapshot]:
    """`model` after each eighth of the time until `deadline`, which is of `time.monotonic`."""
    least = (deadline - time.monotonic()) / 2  # s of training, however long compiling takes
    make_optimiser, rate = OPTIMISERS[str(settings["optimiser"])]
    schedule, size = SCHEDULERS[str(settings["scheduler"])], int(settings["batch_size"])
    update = _updater(contest, scaler, model, make_optimiser(), size)
    signature = tf.TensorSpec((None, len(scaler.mean)))
    predict = tf.function(model, autograph=False).get_concrete_function(signature)
    random, rows = np.random.default_rng(contest.seed), len(contest.problem.training.truth)
    started = time.monotonic()
    span = max(deadline - started, least, 1e-3)
    for step in range(1, STEPS + 1):
        passed = (step - 1) / STEPS
        while passed < step / STEPS:
            update(
                tf.constant(random.integers(rows, size=size)), tf.constant(rate * schedule(passed))
            )
            passed = (time.monotonic() - started) / span
        yield Snapshot(model, predict, model.get_weights(), scaler)
        if passed >= 1:
            return


def _updater(contest: Contest, scaler: Scaler, model: Any, optimiser: Any, size: int) -> Any:
    """A compiled step, from the numbers of `size` rows and a learning rate."""
    classes, training = contest.problem.classes, contest.problem.training
    loss = focal_loss(classes, training.truth, contest.weights(), SEARCH_SPACE["gamma"].first)
    values = tf.constant(scaler(training.values))

    def slopes(rows: IntArray, scores: Values) -> Values:
        batch = replace(loss, targets=loss.targets[rows], weights=loss.weights[rows])
        return np.asarray(batch.derivatives(scores)[0] / size, np.float32)

    def update(rows: Any, rate: Any) -> None:
        with tf.GradientTape() as tape:
            scores = model(tf.gather(values, rows), training=True)
            slope = tf.stop_gradient(tf.numpy_function(slopes, [rows, scores], tf.float32))
            total = tf.reduce_sum(scores * slope) + sum(model.losses)
        optimiser.learning_rate = rate
        optimiser.apply(tape.gradient(total, model.trainable_weights), model.trainable_weights)

    optimiser.build(model.trainable_weights)
    signature = tf.TensorSpec((size,), tf.int64), tf.TensorSpec(())
    return tf.function(update, autograph=False).get_concrete_function(*signature)
