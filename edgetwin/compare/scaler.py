"""Features on one scale, for the models that need it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgetwin.classifier_model import Spans
from edgetwin.compare.contest import Values

TAIL = 0.005  # of the rows at each end of a feature, which would otherwise set its scale


@dataclass(frozen=True)
class Scaler:
    """Features limited to their spans, as a perceptron's are on the device, and standardised."""

    spans: Spans
    mean: Values  # of the spans' 16-bit values
    deviation: Values

    @classmethod
    def of(cls, values: Values) -> Self:
        bounds = np.quantile(values, [TAIL, 1 - TAIL], axis=0, method="nearest")
        bounds = np.where(bounds[0] < bounds[1], bounds, [values.min(axis=0), values.max(axis=0)])
        spans = Spans(bounds=bounds.T.astype(np.int64).tolist())
        inputs = spans.inputs(values)
        moments = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1024)
        return cls(spans, *(moment.astype(np.float32) for moment in moments))

    def __call__(self, values: Values) -> Values:
        return np.asarray((self.spans.inputs(values) - self.mean) / self.deviation, np.float32)
