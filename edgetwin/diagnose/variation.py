"""Runs as they might have been, so that a model leans less on the accidents of its records."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgetwin.arrays import Array, IntArray
from edgetwin.classifier_model import TRAINING, VALIDATION, Run, Samples
from edgetwin.diagnose.dataset import Dataset

CURRENT_SCALES = (0.45, 1.6)
PIECE_ROWS = 8  # on average
DRIFT = 1.5  # times what the training rows show
_BLOCKS = 4


def varied_runs(dataset: Dataset, random: np.random.Generator) -> list[Run]:
    """Waveforms on other grids, or a log and a spliced copy of it; none if neither applies."""
    if dataset.sensing.history:
        return [*dataset.runs, *(_spliced(dataset.runs, p, random) for p in (TRAINING, VALIDATION))]
    roles = np.array([channel.role for channel in dataset.sensing.channels])
    if "current" not in roles:
        return []
    # The same voltages drive k times the current through a circuit of 1/k the impedance.
    low, high = CURRENT_SCALES
    scales = low * (high / low) ** random.random(len(dataset.runs))
    return [
        replace(run, samples=run.samples * np.where(roles == "current", k, 1).astype(np.float32))
        for run, k in zip(dataset.runs, scales, strict=True)
    ]


def _spliced(runs: Sequence[Run], part: int, random: np.random.Generator) -> Run:
    """The rows of one part, cut into pieces that are each shifted a little and then shuffled.

    A log seldom changes class, and a model must still learn not to trust the past when it does.
    """
    samples = np.concatenate([run.samples[run.parts == part] for run in runs])
    truth = np.concatenate([np.asarray(run.truth)[run.parts == part] for run in runs])
    piece = np.cumsum(random.random(len(truth)) < 1 / PIECE_ROWS)
    shifts = random.normal(0, DRIFT * _drift(samples, truth), (piece[-1] + 1, samples.shape[1]))
    samples += shifts.astype(np.float32)[piece]
    order = np.argsort(random.permutation(piece[-1] + 1)[piece], kind="stable")
    return Run("spliced", samples[order], truth[order], parts=np.full(len(truth), part, np.int8))


def _drift(samples: Samples, truth: IntArray) -> Array:
    """How far each column's mean typically wanders within a class, as a temperature's does."""
    spreads = []
    for verdict in np.unique(truth):
        rows = samples[truth == verdict]
        blocks = np.array_split(rows, min(_BLOCKS, len(rows)))
        spreads.append(np.std([block.mean(axis=0, dtype=float) for block in blocks], axis=0))
    return np.asarray(np.median(spreads, axis=0))
