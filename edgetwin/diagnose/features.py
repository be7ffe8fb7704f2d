"""A run's features, computed by the host build of the C that the device runs."""

import ctypes
import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from edgetwin.classifier_model import Counts, Run, Sensing
from edgetwin.diagnose.signals import INPUTS, needed_for, waveform_features
from edgetwin.native.sources import render, runtime
from edgetwin.native.toolchain import host_library

FEATURE_RUNTIME = ("et_fixed.h", "et_features.h")
TABLE_RUNTIME = ("et_fixed.h", "et_features_table.h")
STATISTICS = ("mean", "wobble")  # each is et_running_<name>
SAMPLES_PER_CYCLE = (8, 4096)  # the least and the most
WARMING, OUT_OF_RANGE = 1, 2  # bits of a sample's status, as in et_alarm.h
LEVEL = "v_level"  # the feature that `Sensing.least_level` bounds


@dataclass(frozen=True)
class Tuning:
    """The fields of `et_tuning`, in order."""

    stride: int
    quarter: int
    half: int
    half_rest: int
    half_inverse: int
    stride_cos: int
    stride_sin: int
    half_cos: int
    half_sin: int
    slope_gain: int
    smoothing: int


@dataclass(frozen=True)
class Features:
    """One run as the trees see it."""

    values: NDArray[np.float32]  # (rows, features): whole numbers
    status: NDArray[np.uint16]


def tuning(sensing: Sensing, frequency: float) -> Tuning:
    """The constants of the features on a grid of `frequency` Hz."""
    assert sensing.sample_rate is not None
    cycle = sensing.sample_rate / frequency
    stride, half = max(1, round(cycle / 100)), int(cycle / 2 + 1e-6)
    turn = 2 * math.pi / cycle
    return Tuning(
        stride=stride,
        quarter=round(cycle / 4),
        half=half,
        half_rest=int((cycle / 2 - half) * 2**12),
        half_inverse=round(2**33 / cycle),
        stride_cos=round(2**14 * math.cos(turn * stride)),
        stride_sin=round(2**14 * math.sin(turn * stride)),
        half_cos=round(2**14 * math.cos(turn * half)),
        half_sin=round(2**14 * math.sin(turn * half)),
        slope_gain=min(32767, round(2**8 * sensing.reactance / (turn * stride))),
        smoothing=round(2**8 * -math.expm1(-30 / cycle)),
    )


def waveform_inputs(sensing: Sensing) -> tuple[str, ...]:
    """Which of voltage and current are read."""
    return tuple(name for name in INPUTS if any(c.role == name for c in sensing.channels))


def column_features(sensing: Sensing) -> dict[str, tuple[int, str]]:
    """The features of plain columns: for each name, its channel and its statistic, if any.

    The names are ours, since users' text must not reach LightGBM or the C.
    """
    return {
        f"channel_{k}_{statistic}".rstrip("_"): (k, statistic)
        for statistic in ("", *(STATISTICS if sensing.history else ()))
        for k in range(sensing.waveforms, len(sensing.channels))
    }


def feature_names(sensing: Sensing) -> list[str]:
    """Every feature on offer."""
    return [*waveform_features(waveform_inputs(sensing)), *column_features(sensing)]


def feature_titles(sensing: Sensing, names: Iterable[str]) -> list[str]:
    """Features' names for the user."""
    titles = {
        name: f"{sensing.channels[k].column} {statistic}".rstrip()
        for name, (k, statistic) in column_features(sensing).items()
    }
    return [titles.get(name, name) for name in names]


def compute_features(sensing: Sensing, run: Run, names: Sequence[str] | None = None) -> Features:
    """The features `names` (default: all) of each row of `run`, from a fresh start."""
    counts = np.ascontiguousarray(sensing.counts(run.samples))
    offered = feature_names(sensing)
    values = np.empty((len(run), len(offered)), np.float32)
    if sensing.history:
        _fill_history(counts, values)
    else:
        plain = counts[:, sensing.waveforms :]
        values[:, len(offered) - plain.shape[1] :] = plain
    warming = _fill_waveforms(sensing, run.frequency, counts, values) if sensing.waveforms else 0

    low, high = np.array([(c.low, c.high) for c in sensing.channels], np.int32).T
    outside = ((counts < low) | (counts > high)).any(axis=1)
    if sensing.least_level:
        outside[warming:] |= values[warming:, offered.index(LEVEL)] < sensing.least_level
    status = outside * np.uint16(OUT_OF_RANGE)
    status[:warming] |= WARMING
    if names is not None:
        values = values.take([offered.index(name) for name in names], axis=1)
    return Features(values, status)


def _fill_waveforms(
    sensing: Sensing, frequency: float, counts: Counts, values: NDArray[np.float32]
) -> int:
    waveforms = np.ascontiguousarray(counts[:, : sensing.waveforms], np.int16)
    constants = np.array(astuple(tuning(sensing, frequency)), np.int32)
    rows, width = map(ctypes.c_int64, values.shape)
    run = _library(waveform_inputs(sensing)).run
    return int(run(constants.ctypes, waveforms.ctypes, rows, width, values.ctypes))


@cache
def _library(inputs: tuple[str, ...]) -> ctypes.CDLL:
    names = waveform_features(inputs)
    source = render(
        "classifier_host.c.j2",
        signals=needed_for(names),
        features=list(enumerate(names)),
        inputs=inputs,
        slots=SAMPLES_PER_CYCLE[1] // 2 + 2,
    )
    library = host_library({"features.c": source, **runtime(*FEATURE_RUNTIME)})
    library.run.restype = ctypes.c_int64
    return library


def _fill_history(counts: Counts, values: NDArray[np.float32]) -> None:
    memory = np.zeros((len(STATISTICS), counts.shape[1], 3), np.int32)
    rows, columns = map(ctypes.c_int64, counts.shape)
    _table_library().run(counts.ctypes, rows, columns, memory.ctypes, values.ctypes)


@cache
def _table_library() -> ctypes.CDLL:
    source = render("classifier_table_host.c.j2", statistics=STATISTICS)
    return host_library({"table.c": source, **runtime(*TABLE_RUNTIME)})
