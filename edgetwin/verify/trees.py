"""A bare tree model on the device, against LightGBM's own `predict`."""

from typing import cast

import numpy as np
from scipy.special import expit, softmax

from edgetwin.arrays import Array, IntArray, Mask, Rows
from edgetwin.export.trees.scale import score_tolerance
from edgetwin.lightgbm_text import Ensemble, read_model
from edgetwin.records.reading import read_matrix
from edgetwin.verify.comparison import Comparison, Replay, Verdict
from edgetwin.verify.trees_inputs import edge_inputs


def check(replay: Replay) -> Comparison:
    """Raw scores within their tolerance; the same class, except where LightGBM nearly ties."""
    model = read_model(replay.model)
    with np.errstate(over="ignore"):
        given = read_matrix(replay.data, model.features) if replay.data else edge_inputs(model)
        features = np.ascontiguousarray(given, np.float32)
    rows = np.zeros(len(features), replay.interface.input_dtype)
    rows["features"] = features.view(np.uint32)
    answers = replay.run(rows)
    fields = answers.dtype.names or ()
    device = np.ldexp(_scores(answers), -cast(int, replay.interface.details["fraction_bits"]))
    booster = model.booster()
    raw = np.asarray(booster.predict(features, raw_score=True)).reshape(device.shape)

    tolerance = score_tolerance(model)
    errors = np.abs(device - raw).max(axis=1)
    verdicts = [Verdict("LightGBM", "raw score", float(errors.max()), tolerance)]
    wrong = errors > tolerance
    counts = {}
    if "label" in fields:
        differs, tied = _classes(answers["label"][:, 0], raw, tolerance)
        verdicts.append(
            Verdict("LightGBM", "rows of another class", int(np.sum(differs & ~tied)), 0)
        )
        counts["near_ties"] = int(np.sum(differs & tied))
        wrong |= differs & ~tied
    if "probabilities" in fields:
        expected = _probabilities(model, np.asarray(booster.predict(features)).reshape(raw.shape))
        errors = np.abs(answers["probabilities"] / 32768 - expected).max(axis=1)
        allowed = 1e-4 + 0.5 * model.logit_scale * tolerance  # the steepest slope is 1/2
        verdicts.append(Verdict("LightGBM", "probability", float(errors.max()), allowed))
        wrong |= errors > allowed
    columns = tuple(f"score_{k}" for k in range(model.outputs))
    return Comparison(tuple(verdicts), int(wrong.sum()), columns, device, raw, counts)


def _scores(answers: Rows) -> Array:
    if "scores" in (answers.dtype.names or ()):
        return answers["scores"].astype(np.float64)
    return np.ascontiguousarray(answers["score_words"]).view("<i8").astype(np.float64)


def _classes(labels: IntArray, raw: Array, tolerance: float) -> tuple[Mask, Mask]:
    """Rows where the device names another class, and rows where its class ties with the best."""
    if raw.shape[1] == 1:
        raw = np.column_stack([np.zeros(len(raw)), raw])
    named = np.where(np.arange(raw.shape[1]) == labels[:, None], raw, -np.inf).max(axis=1)
    return labels != raw.argmax(axis=1), raw.max(axis=1) - named <= tolerance


def _probabilities(model: Ensemble, predicted: Array) -> Array:
    """LightGBM leaves the scores of a custom objective as they are."""
    if model.task != "custom":
        return predicted
    return np.asarray(softmax(predicted, axis=1) if model.outputs > 1 else expit(predicted))
