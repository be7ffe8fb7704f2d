"""A trained classifier as C: samples in; verdict, alarm and confidence out."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import lru_cache
from pathlib import Path

import numpy as np

from edgetwin.arrays import Rows
from edgetwin.classifier_model import SCORE_BITS, Classifier, Samples, Sensing, read_classifier
from edgetwin.component import Component, Field, Harness, Interface, Options
from edgetwin.diagnose.features import (
    FEATURE_RUNTIME,
    LEVEL,
    TABLE_RUNTIME,
    column_features,
    tuning,
    waveform_inputs,
)
from edgetwin.diagnose.inference import ALARM_RUNTIME, Diagnosis, alarm_rules
from edgetwin.diagnose.signals import needed_for
from edgetwin.export.trees.generator import generate_trees
from edgetwin.native.sources import render, runtime

_ANSWER = [field.name for field in fields(Diagnosis)]


def compile_classifier(folder: Path, options: Options) -> Component:
    """The classifier that `train` wrote to `folder`."""
    return classifier_component(read_classifier(folder), options, folder)


def classifier_component(classifier: Classifier, options: Options, model: Path) -> Component:
    """`classifier` with only the features that its trees read."""
    description, name = classifier.description, f"{options.prefix}_classifier"
    sensing = description.sensing
    model_files, read = _model_code(classifier, name, options)
    used = {description.features[k]: k for k in read}
    if sensing.least_level:
        used.setdefault(LEVEL, len(description.features))
    plain = column_features(sensing)
    tunings = {f: asdict(tuning(sensing, f)) for f in sensing.frequencies}
    values = {
        "name": name,
        "model": "perceptron" if classifier.perceptron else "trees",
        "sensing": sensing,
        "classes": description.classes,
        "arrays": _channel_fields(sensing),
        "rules": asdict(alarm_rules(description)),
        "tunings": tunings,
        "slots": max((each["half"] for each in tunings.values()), default=0) + 2,
        "inputs": waveform_inputs(sensing),
        "signals": needed_for(used),
        "width": len(description.features) + 1,
        "waveform_features": [(k, feature) for feature, k in used.items() if feature not in plain],
        "plain_features": [(k, *plain[feature]) for feature, k in used.items() if feature in plain],
        "level": used.get(LEVEL),
    }
    files = {
        f"{name}.h": render("classifier.h.j2", **values),
        f"{name}.c": render("classifier.c.j2", **values),
        **model_files,
        **runtime(*(TABLE_RUNTIME if sensing.history else ())),
        **runtime(*ALARM_RUNTIME, *(FEATURE_RUNTIME if sensing.waveforms else ())),
    }
    library = "ai-edge-litert" if classifier.perceptron else "m2cgen"
    return Component(_interface(sensing), model, files, _harness(name, sensing), (library,))


def input_rows(sensing: Sensing, samples: Samples, frequency: float) -> Rows:
    """Physical samples (rows, channels) from a grid of nominally `frequency` Hz, for the device."""
    counts = sensing.counts(samples)
    rows = np.empty(len(counts), _row_type(sensing))
    if sensing.waveforms:
        rows["waveforms"] = counts[:, : sensing.waveforms]
    if len(sensing.channels) > sensing.waveforms:
        rows["values"] = counts[:, sensing.waveforms :]
    if len(sensing.frequencies) > 1:
        rows["grid"] = sensing.frequencies.index(frequency)
    return rows


def output_diagnosis(rows: Rows) -> Diagnosis:
    """The device's answers. `Classes.label` puts a verdict or an alarm into words."""
    return Diagnosis.from_rows(rows["answer"])


def _model_code(
    classifier: Classifier, name: str, options: Options
) -> tuple[dict[str, str], Sequence[int]]:
    """The C from features to scores, and which features it reads."""
    if classifier.perceptron:
        from edgetwin.export.perceptron import generate_perceptron

        files = generate_perceptron(classifier.perceptron, f"{name}_perceptron", options)
        return files, range(len(classifier.description.features))
    trees = generate_trees(
        [classifier.trees],
        symbol=f"{name}_trees",
        inputs="int32",
        optimize=options.optimize,
        portable=options.portable,
        fraction_bits=SCORE_BITS,
    )
    return trees.files, sorted(trees.used_features)


def _channel_fields(sensing: Sensing) -> list[Field]:
    arrays = [
        Field(name="waveforms", dtype="int16", count=sensing.waveforms),
        Field(name="values", dtype="int32", count=len(sensing.channels) - sensing.waveforms),
    ]
    return [array for array in arrays if array.count]


def _interface(sensing: Sensing) -> Interface:
    grid = [Field(name="grid", dtype="uint16")] if len(sensing.frequencies) > 1 else []
    return Interface(
        name="classifier",
        check="classifier",
        inputs=(*_channel_fields(sensing), *grid),
        outputs=(Field(name="answer", dtype="uint16", count=len(_ANSWER)),),
    )


@lru_cache(maxsize=8)
def _row_type(sensing: Sensing) -> np.dtype[np.void]:
    return _interface(sensing).input_dtype


def _harness(name: str, sensing: Sensing) -> Harness:
    arrays = "".join(f"{array.name}, " for array in _channel_fields(sensing))
    choose = f"{name}_set_grid(&state, grid[0]);\n    " if len(sensing.frequencies) > 1 else ""
    return Harness(
        state=f"{name}_state state",
        reset=f"{name}_init(&state);",
        call=f"{choose}{name}_step(&state, {arrays.removesuffix(', ')});",
        collect="\n    ".join(
            f"answer[{k}] = state.answer.{key};" for k, key in enumerate(_ANSWER)
        ),
    )
