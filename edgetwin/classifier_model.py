"""The folder that `train` writes: what the classifier reads, its trees, and its runs."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from edgetwin.arrays import Array, IntArray, Mask
from edgetwin.errors import InputError
from edgetwin.folder import open_folder, read_json

DESCRIPTION_FILE = "classifier.json"
TREES_FILE = "trees.txt"
PERCEPTRON_FILE, SPANS_FILE = "perceptron.tflite", "perceptron.json"
RUNS_FILE = "runs.npz"
SCORES_FILE = "scores.json"
TRIALS_FILE = "trials.jsonl"

SCORE_BITS = 8  # every leaf is a multiple of 2^-8, so integer and float sums agree exactly
UNIT = 4096  # counts in a waveform's base value: ET_UNIT
MAX_COUNTS = {"waveform": 32767, "plain": 2**21}  # features stay exact as float32
JOINER = "+"  # between the labels of faults that coincide
TRAINING, VALIDATION, HELD_OUT = 0, 1, 2

Samples: TypeAlias = NDArray[np.float32]  # (rows, channels)
Counts: TypeAlias = NDArray[np.int32]  # the same as the device takes them
Role: TypeAlias = Literal["voltage", "current", "plain"]
V = TypeVar("V", bound=np.integer[Any])


class Channel(BaseModel, frozen=True):
    """One input column."""

    column: str
    role: Role
    unit: str | None = None
    step: float = Field(1.0, gt=0)  # the value of one count
    low: int = 0  # counts outside low..high are far from the training data
    high: int = 0

    @property
    def max_count(self) -> int:
        return MAX_COUNTS["plain" if self.role == "plain" else "waveform"]


class Sensing(BaseModel, frozen=True):
    """What the classifier reads. Waveforms come first, in threes: voltages, then currents."""

    channels: tuple[Channel, ...]
    sample_rate: float | None = None  # Hz; unknown for a table without time
    frequencies: tuple[float, ...] = ()  # Hz: the grids it was trained on, if it reads waveforms
    history: bool = False  # a table whose rows follow each other in time
    reactance: float = 0.0  # a typical grid's, in base voltage over base current
    least_level: int = 0  # a mean square voltage below this, in Q12, is far from the training data

    @property
    def waveforms(self) -> int:
        return sum(channel.role != "plain" for channel in self.channels)

    def counts(self, samples: Samples) -> Counts:
        """Physical samples as the device takes them."""
        steps = np.array([channel.step for channel in self.channels], np.float32)
        limits = np.array([channel.max_count for channel in self.channels], np.float32)
        with np.errstate(over="ignore"):
            scaled = np.rint(samples / steps)
        return np.asarray(np.minimum(np.maximum(scaled, -limits), limits), np.int32)


class Classes(BaseModel, frozen=True):
    """The labels, normal first. A verdict is an index, or with `multi_label` a bit per fault."""

    names: tuple[str, ...]
    multi_label: bool = False

    @property
    def scores(self) -> int:
        """How many the trees give for a sample."""
        return len(self.names) - self.multi_label

    def members(self, verdicts: IntArray) -> Mask:
        """Which classes each verdict names: (rows, classes)."""
        if not self.multi_label:
            return np.equal(verdicts[:, None], np.arange(len(self.names)))
        faults = (verdicts[:, None] & (1 << np.arange(self.scores, dtype=np.int32))) != 0
        return np.column_stack([verdicts == 0, faults])

    def among(self, verdicts: IntArray) -> Mask:
        """Which classes occur in `verdicts`."""
        return np.asarray(self.members(np.unique(verdicts)).any(axis=0))

    def targets(self, verdicts: IntArray) -> Mask:
        """Which scores each verdict calls for: (rows, scores)."""
        return self.members(verdicts)[:, int(self.multi_label) :]

    def label(self, verdict: int) -> str:
        """A verdict in the user's words."""
        named = self.members(np.array([verdict]))[0]
        return JOINER.join(name for name, is_in in zip(self.names, named, strict=True) if is_in)

    def verdict(self, label: str) -> int | None:
        """The inverse of `label`; None if it names an unknown class."""
        parts = [part.strip() for part in label.split(JOINER)] if self.multi_label else [label]
        if not set(parts) <= set(self.names):
            return None
        indices = {self.names.index(part) for part in parts}
        return sum(1 << index >> 1 for index in indices) if self.multi_label else indices.pop()

    def translated(self, verdicts: NDArray[V], old: "Classes") -> NDArray[V]:
        """The `verdicts` of classes that these extend, as verdicts of these."""
        distinct, places = np.unique(verdicts, return_inverse=True)
        return np.array([self.verdict(old.label(v)) for v in distinct], verdicts.dtype)[places]


class Debounce(BaseModel, frozen=True):
    """Samples of full confidence before the alarm names a fault, and before it ends."""

    raise_after: int = Field(ge=1, le=2**15)
    clear_after: int = Field(ge=1, le=2**15)


class Columns(BaseModel, frozen=True):
    """Where training found everything but the channels."""

    label: str | None = None
    run: str | None = None
    time: str | None = None


class Description(BaseModel, frozen=True):
    """classifier.json."""

    columns: Columns
    sensing: Sensing
    classes: Classes
    features: tuple[str, ...]  # the trees' inputs, in order
    debounce: Debounce
    settings: dict[str, float]  # the best of the search


@dataclass(frozen=True)
class Run:
    """An unbroken, evenly sampled stretch of a recording."""

    name: str
    samples: Samples
    truth: IntArray | None  # a verdict per row
    frequency: float = 0.0  # Hz, nominal; 0 without waveforms
    parts: IntArray | None = None  # per row: TRAINING, VALIDATION or HELD_OUT
    time: Array | None = None  # s; a folder does not keep it

    def __len__(self) -> int:
        return len(self.samples)


class Spans(BaseModel, frozen=True):
    """perceptron.json: the bounds within which a perceptron reads each feature."""

    bounds: tuple[tuple[int, int], ...]

    @property
    def gains(self) -> list[int]:
        return [(2**32 - 1) // max(high - low, 1) for low, high in self.bounds]

    def inputs(self, features: NDArray[np.float32]) -> NDArray[np.int16]:
        """Rows of features as the network takes them: 0 to 32767."""
        low, high = np.array(self.bounds, np.int64).T
        raised = np.clip(features.astype(np.int64), low, high) - low
        return np.asarray(raised * self.gains >> 17, np.int16)


@dataclass(frozen=True)
class Perceptron:
    """A .tflite network of int16 in and out, whose outputs are scores with SCORE_BITS."""

    spans: Spans
    content: bytes


@dataclass(frozen=True)
class Classifier:
    """A trained classifier."""

    description: Description
    trees: str  # LightGBM's model text; empty if a perceptron takes their place
    perceptron: Perceptron | None = None


def read_classifier(folder: Path) -> Classifier:
    """The classifier in `folder`, once its files have been held against their hashes."""
    manifest = open_folder(folder, "classifier")
    description = read_json(Description, folder / DESCRIPTION_FILE)
    if PERCEPTRON_FILE in manifest.files:
        spans, content = (
            read_json(Spans, folder / SPANS_FILE),
            (folder / PERCEPTRON_FILE).read_bytes(),
        )
        return Classifier(description, "", Perceptron(spans, content))
    return Classifier(description, (folder / TREES_FILE).read_text("utf-8"))


def write_classifier(folder: Path, classifier: Classifier, runs: Sequence[Run]) -> None:
    """Fill `folder` with a classifier and the labelled, split runs that it came from."""
    description = classifier.description.model_dump_json(indent=2)
    (folder / DESCRIPTION_FILE).write_text(description + "\n", "utf-8")
    if classifier.perceptron:
        (folder / PERCEPTRON_FILE).write_bytes(classifier.perceptron.content)
        (folder / SPANS_FILE).write_text(classifier.perceptron.spans.model_dump_json(), "utf-8")
    else:
        (folder / TREES_FILE).write_bytes(classifier.trees.encode())
    np.savez(
        folder / RUNS_FILE,
        names=[run.name for run in runs],
        lengths=[len(run) for run in runs],
        frequencies=[run.frequency for run in runs],
        samples=np.concatenate([run.samples for run in runs]),
        truth=np.concatenate([np.asarray(run.truth, np.int16) for run in runs]),
        parts=np.concatenate([np.asarray(run.parts, np.int8) for run in runs]),
    )


def read_kept_runs(folder: Path) -> list[Run]:
    """The runs that the classifier in `folder` was trained and scored on."""
    try:
        with np.load(folder / RUNS_FILE) as kept:
            cuts = np.cumsum(kept["lengths"])[:-1]
            rows = [np.split(kept[key], cuts) for key in ("samples", "truth", "parts")]
            facts = [kept[key].tolist() for key in ("names", "frequencies")]
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder / RUNS_FILE} is damaged. Train {folder} again.") from error
    return [
        Run(name, samples, truth, frequency, parts)
        for name, frequency, samples, truth, parts in zip(*facts, *rows, strict=True)
    ]
