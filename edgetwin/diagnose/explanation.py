"""SHAP values (Lundberg et al., 2020), from LightGBM's own tree explainer."""

import numpy as np
from lightgbm import Booster
from numpy.typing import NDArray

from edgetwin.arrays import Array
from edgetwin.diagnose.boosting import Examples

EXPLAINED_ROWS = 300


def contributions(booster: Booster, values: NDArray[np.float32]) -> Array:
    """(rows, scores, features + 1): each feature's part in each raw score, and last the base."""
    parts = booster.predict(values, pred_contrib=True, num_threads=1)
    return np.reshape(parts, (len(values), -1, values.shape[1] + 1))


def importance(booster: Booster, examples: Examples) -> dict[str, float]:
    """Each feature's share of the mean absolute SHAP value, the greatest first."""
    values = examples.only(booster.feature_name()).thinned(EXPLAINED_ROWS).values
    sizes = np.abs(contributions(booster, values)[:, :, :-1]).mean(axis=(0, 1))
    shares = zip(booster.feature_name(), (sizes / (sizes.sum() or 1)).tolist(), strict=True)
    return dict(sorted(shares, key=lambda item: -item[1]))
