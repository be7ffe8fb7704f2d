"""Seeded random models of every kind that the compilers take. The tests use them too."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from edgetwin.litert import ModelWriter

OBJECTIVES = [
    *("binary", "multiclass", "multiclassova", "cross_entropy", "custom", "custom multiclass"),
    *("regression", "regression_l1", "huber", "poisson", "tweedie", "quantile"),
]
KINDS = ("int8", "int16", "float32")
CALIBRATION_ROWS = 200


def random_trees(seed: int) -> str:
    """The text of a model that LightGBM trained on random data, with random settings."""
    import lightgbm

    rng = np.random.default_rng(seed)
    objective = OBJECTIVES[seed % len(OBJECTIVES)]
    rows, count = int(rng.integers(200, 1500)), int(rng.integers(1, 25))
    x = rng.normal(size=(rows, count))
    categorical = [k for k in range(count) if rng.random() < 0.15]
    for k in categorical:
        x[:, k] = rng.integers(0, rng.choice([3, 40, 400]), rows) * rng.choice([1, 7])
    signal = np.sin(x @ rng.normal(size=count)) + np.cos(x[:, 0]) + 0.2 * rng.normal(size=rows)
    for k in sorted(set(range(count)) - set(categorical)):
        x[:, k] = np.round(x[:, k], rng.choice([0, 2, 9])) * 10.0 ** rng.choice([0, 0, -36, -6, 30])
        odd = rng.random(rows) < rng.choice([0, 0.3]) * (signal > 0)
        x[odd, k] = rng.choice([np.nan, np.nan, 0, np.inf, -np.inf])
    classes = int(rng.integers(3, 7)) if "multiclass" in objective else 2
    labels = np.argsort(np.argsort(signal)) * classes // rows
    if objective in ("poisson", "tweedie"):
        labels = np.exp(signal)
    elif objective in OBJECTIVES[6:]:
        labels = (signal + rng.choice([0, 1e5])) * 10.0 ** rng.integers(-6, 8)
    boosting = rng.choice(["gbdt", "gbdt", "dart", *(["rf"] * ("custom" not in objective))])
    settings = {
        "objective": _squared_error if "custom" in objective else objective,
        "num_class": classes if "multiclass" in objective else 1,
        "boosting": boosting,
        "bagging_freq": int(boosting == "rf"),
        "bagging_fraction": 0.7,
        "num_leaves": rng.choice([2, 7, 31, 120]),
        "min_data_in_leaf": rng.choice([1, 5, 20]),
        "min_data_per_group": 2,
        "cat_smooth": 1,
        "learning_rate": rng.choice([0.003, 0.1, 0.6]),
        "max_bin": rng.choice([15, 255, 1000]),
        "zero_as_missing": bool(rng.random() < 0.25),
        "use_missing": bool(rng.random() < 0.85),
        "sigmoid": rng.choice([1, 0.4, 3]),
        "feature_pre_filter": False,
        "seed": seed,
        "num_threads": 1,
        "verbose": -1,
    }
    data = lightgbm.Dataset(x, labels, categorical_feature=categorical)
    return lightgbm.train(settings, data, int(rng.choice([1, 6, 20]))).model_to_string()


def _squared_error(scores, data):
    labels = data.get_label()
    wanted = labels if scores.ndim == 1 else labels[:, None] == np.arange(scores.shape[1])
    return scores - wanted, np.ones_like(scores)


def random_network(seed: int) -> bytes:
    """A random graph, with what converters seldom write: ties, dead neurons, shared tensors."""
    return _RandomGraph(KINDS[seed % len(KINDS)], np.random.default_rng(seed)).content()


@dataclass(frozen=True)
class _Value:
    index: int
    sample: np.ndarray  # real values, (CALIBRATION_ROWS, rows, width)
    scale: float | None


class _RandomGraph:
    def __init__(self, dtype: str, rng: np.random.Generator) -> None:
        self.dtype, self.rng, self.writer = dtype, rng, ModelWriter()
        self.round_scales = rng.random() < 0.3  # such scales put sums exactly on ties

    def content(self) -> bytes:
        rng = self.rng
        shape = CALIBRATION_ROWS, rng.choice([1, 1, 1, 3]), rng.choice([1, 2, 5, 12, 33, 1200])
        samples = [rng.uniform(-4, 4, shape) for _ in range(rng.choice([1, 1, 2]))]
        outer = rng.choice([self.dtype, self.dtype, "float32", *["uint8"] * (self.dtype == "int8")])
        inputs = [self.value(sample, dtype=outer) for sample in samples]
        values = [self.converted(value, outer, self.dtype) for value in inputs]
        if len(values) == 2:
            values.append(self.binary(*values))
        values.append(self.dense(values[-1]))
        for _ in range(rng.integers(1, 8)):
            steps = [self.dense, self.dense, self.activation, self.activation, self.reshape]
            steps.append(lambda last: self.binary(last, self.partner(last, values)))
            values.append(rng.choice(steps)(values[-1]))
        if rng.random() < 0.35:
            values.append(self.softmax(values[-1]))
        ends = [values[-1], *[values[-2]] * int(rng.random() < 0.2)]
        outputs = [self.converted(value, self.dtype, outer) for value in ends]
        return self.writer.content([v.index for v in inputs], [v.index for v in outputs])

    def quantisation(self, sample: np.ndarray, dtype: str) -> tuple[float | None, int]:
        if dtype == "float32":
            return None, 0
        low, high = min(sample.min(), 0), max(sample.max(), 1e-2)
        if dtype == "int16":
            return self.scale(max(-low, high) / 32767), 0
        scale = self.scale((high - low) / 255)
        return scale, min(round(-low / scale), 255) + np.iinfo(dtype).min

    def scale(self, exact: float) -> float:
        if self.round_scales:
            return float(2.0 ** np.round(np.log2(exact)) * self.rng.choice([1, 1, 0.75, 1.25]))
        return float(np.float32(exact * self.rng.uniform(0.7, 1.2)))

    def value(self, sample, dtype=None, fixed=None) -> _Value:
        dtype = dtype or self.dtype
        scale, zero = fixed or self.quantisation(sample, dtype)
        return _Value(self.writer.tensor(dtype, sample.shape[1:], scale, zero), sample, scale)

    def apply(self, name: str, operands: list[int], result: _Value, **options) -> _Value:
        self.writer.operator(name, operands, result.index, **options)
        return result

    def fused(self, sample: np.ndarray) -> tuple[np.ndarray, int]:
        code = int(self.rng.choice([0, 0, 0, 1, 2, 3]))
        return np.clip(sample, *[(None, np.inf), (0, None), (-1, 1), (0, 6)][code]), code

    def converted(self, value: _Value, source: str, target: str) -> _Value:
        if source == target:
            return value
        name = "DEQUANTIZE" if target == "float32" else "QUANTIZE"
        return self.apply(name, [value.index], self.value(value.sample, target))

    def dense(self, value: _Value) -> _Value:
        rng, inputs = self.rng, value.sample.shape[-1]
        neurons = rng.choice([1, 3, 8, 17, 40])
        weights = (
            rng.uniform(-2, 2, (neurons, inputs)) / np.sqrt(inputs) / max(value.sample.std(), 0.3)
        )
        weights[1:] *= np.where(rng.random((neurons - 1, 1)) < 0.02, 1e-5, 1)
        biased = rng.random() < 0.8
        bias = rng.normal(0, 0.5, neurons) * biased
        if self.dtype == "float32":
            constants = [self.writer.constant(a.astype(np.float32)) for a in (weights, bias)]
        else:
            largest = abs(weights).max(axis=1 if rng.random() < 0.6 else None)
            scales = np.array([self.scale(size / 127) for size in np.atleast_1d(largest)])
            stored = np.clip(np.rint(weights / scales[:, None]), -127, 127).astype(np.int8)
            offsets = np.rint(bias / scales / value.scale)
            if self.dtype == "int8":
                offsets = np.clip(offsets, -(2**30), 2**30)
            offsets = offsets.astype(np.int32 if self.dtype == "int8" else np.int64)
            constants = [
                self.writer.constant(stored, scales),
                self.writer.constant(offsets, scales * value.scale),
            ]
        sample, code = self.fused(value.sample @ weights.T + bias)
        operands = [value.index, constants[0], constants[1] if biased else -1]
        return self.apply(
            "FULLY_CONNECTED", operands, self.value(sample), fusedActivationFunction=code
        )

    def activation(self, value: _Value) -> _Value:
        names = ["TANH", "TANH", "LOGISTIC", "RELU", "RELU6"]
        names += ["RELU_N1_TO_1"] * (self.dtype != "int16") + ["QUANTIZE"] * (
            self.dtype != "float32"
        )
        name, x = self.rng.choice(names), value.sample
        sample = {
            "TANH": np.tanh(x),
            "LOGISTIC": expit(x),
            "RELU": np.maximum(x, 0),
            "RELU6": np.clip(x, 0, 6),
            "RELU_N1_TO_1": np.clip(x, -1, 1),
        }.get(name, x)
        fixed = {
            ("TANH", "int8"): (2**-7, 0),
            ("LOGISTIC", "int8"): (2**-8, -128),
            ("TANH", "int16"): (2**-15, 0),
            ("LOGISTIC", "int16"): (2**-15, 0),
        }.get((name, self.dtype))
        return self.apply(name, [value.index], self.value(sample, fixed=fixed))

    def softmax(self, value: _Value) -> _Value:
        beta = float(self.rng.choice([1, 1, 0.3, 2.5]))
        fixed = {"int8": (2**-8, -128), "int16": (2**-15, 0)}.get(self.dtype)
        result = self.value(softmax(beta * value.sample, axis=-1), fixed=fixed)
        return self.apply("SOFTMAX", [value.index], result, beta=beta)

    def reshape(self, value: _Value) -> _Value:
        sample = value.sample.reshape(
            CALIBRATION_ROWS, self.rng.choice([1, value.sample.shape[2]]), -1
        )
        shape = self.writer.constant(np.array(sample.shape[1:], np.int32))
        fixed = value.scale and (value.scale, 0)
        return self.apply("RESHAPE", [value.index, shape], self.value(sample, fixed=fixed))

    def partner(self, value: _Value, earlier: list[_Value]) -> _Value:
        """An earlier tensor, or a constant, that broadcasts against `value`."""
        shape = value.sample.shape[1:]
        fitting = [
            other
            for other in earlier
            if all(a in (1, b) for a, b in zip(other.sample.shape[1:], shape, strict=True))
        ]
        if self.rng.random() < 0.6:
            return fitting[self.rng.integers(len(fitting))]
        real = self.rng.normal(size=[shape, shape[1:], (1,)][self.rng.integers(3)])
        scale, zero = self.quantisation(real, self.dtype)
        if scale is None:
            return _Value(self.writer.constant(real.astype(np.float32)), real, None)
        limits = np.iinfo(self.dtype)
        stored = np.clip(np.rint(real / scale) + zero, limits.min, limits.max).astype(self.dtype)
        return _Value(self.writer.constant(stored, scale, zero), real, scale)

    def binary(self, first: _Value, second: _Value) -> _Value:
        name, function = [("ADD", np.add), ("MUL", np.multiply)][self.rng.integers(2)]
        sample, code = self.fused(function(first.sample, second.sample))
        operands = self.rng.permutation([first.index, second.index]).tolist()
        options = {"potScaleInt16": False} if name == "ADD" else {}
        return self.apply(
            name, operands, self.value(sample), fusedActivationFunction=code, **options
        )


def converted_network(seed: int) -> bytes:
    """A random Keras model as TensorFlow's own converter writes it."""
    import keras
    import tensorflow as tf

    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    keras.utils.set_random_seed(seed)
    shape = [(int(rng.integers(1, 20)),), (3, 5)][int(rng.random() < 0.3)]
    value = entry = keras.Input(shape, batch_size=1)
    for _ in range(rng.integers(1, 4)):
        width = int(rng.integers(2, 40))
        activation = rng.choice(["tanh", "relu", "relu6", "sigmoid", "linear"]).item()
        value = keras.layers.Dense(width, activation, bias_initializer="random_normal")(value)
        if rng.random() < 0.5:
            merge = [keras.layers.Add, keras.layers.Multiply][rng.integers(2)]
            value = merge()([value, keras.layers.Dense(width, "tanh")(value)])
        if rng.random() < 0.3:
            value = keras.layers.BatchNormalization(beta_initializer="random_normal")(value)
    last = rng.choice(["softmax", "sigmoid", "linear"]).item()
    value = keras.layers.Dense(int(rng.integers(2, 9)), last)(keras.layers.Flatten()(value))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(entry, value))
    if kind != "float32":
        rows = rng.uniform(-3, 3, (50, 1, *shape)).astype(np.float32)
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([row] for row in rows)
        converter.target_spec.supported_ops = [
            sets.TFLITE_BUILTINS_INT8 if kind == "int8" else wide
        ]
        if rng.random() < 0.6:
            converter.inference_input_type = converter.inference_output_type = tf.as_dtype(kind)
    return converter.convert()
