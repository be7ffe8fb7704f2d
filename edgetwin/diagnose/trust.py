"""Reasons why a held-out score may flatter the model."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from edgetwin.arrays import IntArray, Mask
from edgetwin.classifier_model import HELD_OUT, VALIDATION, Classes, Run, Samples, Sensing

DUPLICATE_SHARE = 0.02  # of held-out rows; coarse readings repeat a few by chance
GIVEAWAY_ACCURACY = 0.995


def doubts(runs: Sequence[Run], sensing: Sensing, classes: Classes) -> list[str]:
    """A sentence for each reason."""
    samples = np.concatenate([run.samples for run in runs])
    truth = np.concatenate([np.asarray(run.truth) for run in runs])
    parts = np.concatenate([np.asarray(run.parts) for run in runs])
    held = parts == HELD_OUT
    return [
        *_shared_runs(runs, classes),
        *_absent(truth, parts, classes),
        *_duplicates(samples, held),
        *_giveaways(samples, truth, held, sensing),
    ]


def _listed(classes: Classes, chosen: Mask) -> str:
    return ", ".join(repr(classes.names[k]) for k in np.flatnonzero(chosen))


def _shared_runs(runs: Sequence[Run], classes: Classes) -> Iterator[str]:
    shared = np.zeros(len(classes.names), bool)
    for run in runs:
        if not (held := np.asarray(run.parts == HELD_OUT)).all():
            shared |= classes.among(np.asarray(run.truth)[held])
    if shared.any():
        yield (
            f"There is only one run of {_listed(classes, shared)}, so the score comes from a block "
            "of the run that trained the model. Anything that drifts, such as a temperature, can "
            "pass for a fault. Record each class at least three times."
        )


def _absent(truth: IntArray, parts: IntArray, classes: Classes) -> Iterator[str]:
    for rows, what in (
        (parts == HELD_OUT, "held-out data, so the score says nothing of it"),
        (parts == VALIDATION, "validation data, so the search was blind to it"),
        (parts != HELD_OUT, "training data, so the model never names it"),
    ):
        if (absent := ~classes.among(truth[rows])).any():
            yield f"{_listed(classes, absent)} is absent from the {what}. Record more of it."


def _duplicates(samples: Samples, held: Mask) -> Iterator[str]:
    hashes = pd.util.hash_pandas_object(pd.DataFrame(samples, copy=False), index=False)
    if (share := hashes[held].isin(hashes[~held]).mean()) > DUPLICATE_SHARE:
        yield (
            f"{share:.0%} of the held-out rows are duplicates of rows that trained the model. "
            "If records were copied or overlap, remove the copies."
        )


def _giveaways(samples: Samples, truth: IntArray, held: Mask, sensing: Sensing) -> Iterator[str]:
    """Columns whose nearest training value alone tells the label."""
    seen, unseen = (np.flatnonzero(rows)[:: 1 + len(held) // 50_000] for rows in (~held, held))
    for k in range(sensing.waveforms, len(sensing.channels)):
        order = seen[np.argsort(samples[seen, k])]
        values = samples[order, k].astype(float)
        guess = truth[order[np.searchsorted((values[1:] + values[:-1]) / 2, samples[unseen, k])]]
        recalls = pd.Series(guess == truth[unseen]).groupby(truth[unseen]).mean()
        if len(recalls) > 1 and recalls.mean() >= GIVEAWAY_ACCURACY:
            yield (
                f"Column {sensing.channels[k].column!r} alone gives away the label. If it is not "
                "measured on the device before the fault is known, leave it out with --ignore."
            )
