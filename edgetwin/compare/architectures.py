"""The deep models, in Keras. Each maps standardised features to raw scores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgetwin.compare.contest import Values
from edgetwin.identify.quiet_tensorflow import tf

keras = tf.keras
layers, ops = keras.layers, keras.ops

RELAXATION = 1.3  # TabNet's γ: how far a feature may be chosen again at a later step
SPARSITY = 1e-4  # TabNet's λ, on the entropy of its masks
TOKENS, BINS = 16, 16  # TabTransformer attends to so many features, each cut into so many bins
_HEADS = 2


def perceptron(features: int, scores: int, widths: Sequence[int]) -> Any:
    """Dense layers with ReLU between them."""
    hidden = [layers.Dense(width, "relu") for width in widths]
    return keras.Sequential([keras.Input((features,)), *hidden, layers.Dense(scores)])


def sparsemax(logits: Any) -> Any:
    """Each row's nearest point of the probability simplex (Martins and Astudillo, 2016)."""
    ordered = tf.math.top_k(logits, logits.shape[-1]).values
    ranks = np.arange(1, logits.shape[-1] + 1, dtype=np.float32)
    threshold = ops.max((ops.cumsum(ordered, axis=-1) - 1) / ranks, axis=-1, keepdims=True)
    return ops.relu(logits - threshold)


class _Mask(layers.Layer):  # type: ignore[misc,name-defined]
    """Which features a step of TabNet reads. A mask that is spread out adds to the loss."""

    def call(self, logits: Any) -> Any:
        mask = sparsemax(logits)
        self.add_loss(-SPARSITY * ops.mean(ops.sum(mask * ops.log(mask + 1e-10), axis=-1)))
        return mask


def tabnet(features: int, scores: int, width: int, steps: int) -> Any:
    """TabNet (Arik and Pfister, 2021): each step chooses features, and adds to the decision."""
    shared = layers.Dense(4 * width, use_bias=False)

    def normalised(values: Any) -> Any:
        return layers.BatchNormalization(momentum=0.9)(values)

    def transformed(values: Any) -> Any:
        """A gated block that all steps share, then one of this step's own."""
        first = ops.glu(normalised(shared(values)))
        second = ops.glu(normalised(layers.Dense(4 * width, use_bias=False)(first)))
        return (first + second) * math.sqrt(0.5)

    inputs = keras.Input((features,))
    state, prior, decision = transformed(inputs), 1.0, 0.0
    for _ in range(steps):
        attention = normalised(layers.Dense(features, use_bias=False)(state[:, width:]))
        mask = _Mask()(attention * prior)
        prior = (RELAXATION - mask) * prior
        state = transformed(inputs * mask)
        decision = ops.relu(state[:, :width]) + decision
    return keras.Model(inputs, layers.Dense(scores)(decision))


def tabtransformer(sample: Values, scores: int, width: int, blocks: int) -> Any:
    """TabTransformer (Huang et al., 2020): attention among categories, then a perceptron.

    It passes numbers by the transformer, and these features are all numbers. So the first of them
    also enter as categories: the quantile of `sample` in which each lies.
    """
    count = min(TOKENS, sample.shape[1])
    edges = np.quantile(sample[:, :count], np.arange(1, BINS) / BINS, axis=0).T.astype(np.float32)
    inputs = keras.Input((sample.shape[1],))
    above = ops.expand_dims(inputs[:, :count], -1) > edges
    bins = ops.sum(ops.cast(above, "int32"), axis=-1) + np.arange(count, dtype=np.int32) * BINS
    tokens = layers.Embedding(count * BINS, width)(bins)
    for _ in range(blocks):
        attended = layers.MultiHeadAttention(_HEADS, width // _HEADS)(tokens, tokens)
        tokens = layers.LayerNormalization()(tokens + attended)
        widened = layers.Dense(2 * width, "relu")(tokens)
        tokens = layers.LayerNormalization()(tokens + layers.Dense(width)(widened))
    joined = layers.Concatenate()([layers.Flatten()(tokens), inputs])
    return keras.Model(inputs, perceptron(joined.shape[1], scores, (64, 32))(joined))
