"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., 2024).

For a network of a few thousand weights its step costs little more than Adam's, and goes much
further on a physics loss.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgetwin.arrays import Array
from edgetwin.identify.quiet_tensorflow import tf

ROUND = 25  # steps between two renewals of the eigenbases
_MOMENTUM, _MEMORY = 0.95, 0.99
_PEAK_RATE = 0.012
_DECAY = 0.002  # small weights do not cancel, so 16 bits can hold them
_WARM_UP = 4  # rounds


class _Slot(NamedTuple):
    """A weight matrix, and running means of its gradient G."""

    weights: Any
    momentum: Any  # G
    variance: Any  # the square of G in the eigenbasis
    rows: Any  # G G'
    columns: Any  # G' G


def minimise(
    loss: Callable[[Sequence[Any], Any], Any],
    start: Sequence[Array],
    batches: Callable[[], Any],
    rounds: int,
    advance: Callable[[float], None],
) -> list[Array]:
    """The matrices that `loss(matrices, batch)` leads to. `batches` gives a round's batches."""

    @tf.function(jit_compile=True, autograph=False)  # type: ignore[untyped-decorator]
    def one_round(slots: list[_Slot], bases: Any, data: Any, rate: Any) -> Any:
        def step(index: Any, slots: list[_Slot]) -> tuple[Any, list[_Slot]]:
            matrices = [slot.weights for slot in slots]
            gradients = tf.gradients(loss(matrices, data[index]), matrices)
            triples = zip(slots, gradients, bases, strict=True)
            return index + 1, [_updated(*triple, rate) for triple in triples]

        return tf.while_loop(lambda index, _: index < ROUND, step, (0, slots))[1]

    slots = [_first_slot(matrix) for matrix in start]
    for done in range(rounds):
        bases = [(_eigenbasis(slot.rows), _eigenbasis(slot.columns)) for slot in slots]
        rate = _PEAK_RATE * min(done / _WARM_UP, 1) * (1 - done / rounds)
        slots = one_round(slots, bases, batches(), np.array(rate, np.float32))
        advance(1)
    return [slot.weights.numpy().astype(np.float64) for slot in slots]


def _first_slot(matrix: Array) -> _Slot:
    rows, columns = matrix.shape
    arrays = matrix, 0 * matrix, 0 * matrix, np.zeros((rows, rows)), np.zeros((columns, columns))
    return _Slot(*(tf.constant(array, tf.float32) for array in arrays))


def _eigenbasis(matrix: Any) -> Any:
    return np.linalg.eigh(matrix.numpy())[1]


def _updated(slot: _Slot, gradient: Any, bases: Any, rate: Any) -> _Slot:
    left, right = bases

    def turned(matrix: Any) -> Any:
        return tf.matmul(left, matrix, transpose_a=True) @ right

    def mean(old: Any, new: Any, memory: float = _MEMORY) -> Any:
        return memory * old + (1 - memory) * new

    momentum = mean(slot.momentum, gradient, _MOMENTUM)
    variance = mean(slot.variance, tf.square(turned(gradient)))
    direction = tf.clip_by_value(turned(momentum) * tf.math.rsqrt(variance + 1e-24), -1, 1)
    step = tf.matmul(left @ direction, right, transpose_b=True)
    return _Slot(
        slot.weights - rate * (_DECAY * slot.weights + step),
        momentum,
        variance,
        mean(slot.rows, tf.matmul(gradient, gradient, transpose_b=True)),
        mean(slot.columns, tf.matmul(gradient, gradient, transpose_a=True)),
    )
