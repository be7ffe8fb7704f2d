"""Which rows train, which tune and which score. Neighbouring samples are never dealt at random."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgetwin.arrays import IntArray, Mask
from edgetwin.classifier_model import HELD_OUT, TRAINING, VALIDATION, Classes, Run

FOLDS = 5


def fingerprint(run: Run) -> bytes:
    """Equal for copies of a run."""
    return hashlib.sha256(np.ascontiguousarray(run.samples).data).digest()


def stretches(mask: Mask) -> list[slice]:
    """Each unbroken series of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def split(runs: Sequence[Run], classes: Classes, fold: int, seed: int) -> list[Run]:
    """`runs` with their parts; those that have parts keep them. `fold` counts from 0.

    Runs are grouped by their rarest class, and each group is dealt whole into five folds: one is
    held out and the one before it validates. A group of fewer than three runs is cut in time.
    """
    present = np.array([classes.among(_truth(run)) for run in runs])
    rarity = present.sum(axis=0) + np.eye(len(classes.names))[0] * len(runs)  # normal comes last
    groups = defaultdict(list)
    for index, run in enumerate(runs):
        if run.parts is None:
            groups[int(np.where(present[index], rarity, np.inf).argmin())].append(index)

    result = list(runs)
    random = np.random.default_rng(seed)
    for rarest in sorted(groups, key=lambda k: -len(groups[k])):
        members = random.permutation(groups[rarest]).tolist()
        scored = _classes_held_out(result, classes)
        if len(members) < 3 and scored[present[members].any(axis=0)].all():
            for index in members:
                result[index] = _whole(runs[index], TRAINING)
        elif len(members) == 1:
            result[members[0]] = _in_blocks(runs[members[0]], _roles(FOLDS, fold))
        elif len(members) == 2:
            held, other = members[fold % 2], members[1 - fold % 2]
            result[held] = _whole(runs[held], HELD_OUT)
            result[other] = _in_blocks(runs[other], np.array([TRAINING] * 3 + [VALIDATION]))
        else:
            roles = _roles(min(len(members), FOLDS), fold)
            for place, index in enumerate(members):
                result[index] = _whole(runs[index], roles[place % len(roles)])
    return result


def _truth(run: Run) -> IntArray:
    assert run.truth is not None
    return run.truth


def _classes_held_out(runs: Sequence[Run], classes: Classes) -> Mask:
    held = [_truth(run)[run.parts == HELD_OUT] for run in runs if run.parts is not None]
    return classes.among(np.concatenate([np.empty(0, np.int16), *held]))


def _roles(folds: int, fold: int) -> IntArray:
    roles = np.full(folds, TRAINING, np.int8)
    roles[fold % folds], roles[(fold - 1) % folds] = HELD_OUT, VALIDATION
    return roles


def _whole(run: Run, part: int) -> Run:
    return replace(run, parts=np.full(len(run), part, np.int8))


def _in_blocks(run: Run, roles: IntArray) -> Run:
    """Cut each class's rows into blocks of time: between its events, if it has enough."""
    parts = np.empty(len(run), np.int8)
    for verdict in np.unique(_truth(run)):
        rows = np.flatnonzero(run.truth == verdict)
        event = np.cumsum(np.diff(rows, prepend=rows[0]) > 1)
        position = event if verdict and event[-1] + 1 >= len(roles) else np.arange(len(rows))
        block = position * len(roles) // (position[-1] + 1)
        parts[rows] = roles[block] if len(rows) >= len(roles) else TRAINING
    return replace(run, parts=parts)
