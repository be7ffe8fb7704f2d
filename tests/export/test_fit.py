"""Models that cannot fit are refused before they are compiled, and no others are."""

import re

import numpy as np
import pytest

from benchmarks.model_zoo import random_network, random_trees
from edgetwin.component import Options
from edgetwin.export import firmware
from edgetwin.export.models import compile_models
from edgetwin.litert import ModelWriter
from edgetwin.targets import find_target, resized
from edgetwin.workflows.measuring import measure
from tests.models import needs


def chains(thresholds, leaves):
    """A tree for each row, on one feature. Each split has a leaf on its left."""
    splits = np.shape(thresholds)[1]
    lists = {
        "split_feature": [0] * splits,
        "decision_type": [0] * splits,
        "left_child": ~np.arange(splits),
        "right_child": [*range(1, splits), ~splits],
    }
    text = "tree\nnum_class=1\nmax_feature_idx=0\nobjective=binary sigmoid:1\nfeature_names=x\n\n"
    for lists["threshold"], lists["leaf_value"] in zip(thresholds, leaves, strict=True):
        text += f"Tree=0\nnum_leaves={splits + 1}\nnum_cat=0\n"
        text += "".join(f"{key}={' '.join(map(str, row))}\n" for key, row in lists.items())
    return (text + "end of trees\n").encode()


def layers(*weights, unused=False):
    writer = ModelWriter()
    ends = [writer.tensor("float32", (1, weights[0].shape[1]))]
    for values in weights:
        inputs = [ends[-1], writer.constant(values.astype(np.float32)), -1]
        result = writer.tensor("float32", (1, len(values)))
        ends.append(writer.operator("FULLY_CONNECTED", inputs, result))
    return writer.content(ends[:1], [ends[1 if unused else -1]])


def noise(*shape):
    return np.random.default_rng(0).uniform(size=shape)


def dense_chains():
    """Few thresholds and small leaves, which take the shortest instructions."""
    thresholds = np.sort(np.argsort(noise(40, 60))[:, :30])
    return chains(thresholds, np.argsort(noise(40, 31)) / 32)


SHRINKING = {
    "dense chains": dense_chains,
    "one chain": lambda: chains([range(250)], [np.argsort(noise(251)) / 256]),
    "stumps": lambda: chains(np.arange(900)[:, None] % 250, np.argsort(noise(900, 2)) / 1024),
    "long chains": lambda: chains(np.sort(noise(6, 200)), noise(6, 201)),
    "one tree repeated": lambda: chains([range(20)] * 60, noise(60, 21)),
    "unreachable leaves": lambda: chains(-np.sort(-noise(20, 100)), noise(20, 101)),
    "equal leaves": lambda: chains(np.sort(noise(20, 100)), [[1] + [0] * 100] * 20),
    "shared weights": lambda: layers(*[noise(40, 40)] * 4),
    "zero weights": lambda: layers(np.zeros((80, 80))),
    "an unused layer": lambda: layers(noise(4, 4), noise(4000, 4), unused=True),
    "a wide layer": lambda: layers(noise(3000, 2), noise(2, 3000)),
    **{f"trees {seed}": lambda seed=seed: random_trees(seed).encode() for seed in range(3)},
    **{f"network {seed}": lambda seed=seed: random_network(seed) for seed in range(3)},
}
SLOW = pytest.mark.slow, needs("arm-none-eabi-gcc")


@pytest.mark.parametrize(
    "core, cc",
    [
        ("cortex-m4", None),
        pytest.param("rv32imc", None, marks=pytest.mark.slow),
        pytest.param("cortex-m0plus", "arm-none-eabi-gcc", marks=SLOW),
        pytest.param("cortex-m4", "arm-none-eabi-gcc", marks=SLOW),
    ],
)
@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize("model", SHRINKING)
def test_a_model_is_accepted_by_a_target_with_just_its_memory(tmp_path, model, optimize, core, cc):
    (path := tmp_path / "model").write_bytes(SHRINKING[model]())

    def compiled(flash=None, ram=None):
        target = resized(find_target(core)[0], flash, ram)
        return compile_models([path], Options(optimize=optimize, target=target))[0]

    component = compiled()
    rows = np.zeros(1, component.interface.input_dtype)
    used = measure(component, rows, core, cc)
    around = rows.nbytes + used.outputs.nbytes + 256  # the harness holds these, and a frame
    assert compiled(used.flash_bytes, used.ram_bytes + around) == component


@pytest.mark.parametrize(
    "model, options, message",
    [
        ("long chains", "--flash 6k", "6,990 bytes of flash.*6,144.*try --optimize size, or raise"),
        ("long chains", "--flash 4k", "6,990 bytes of flash.*smaller trees, or raise --flash"),
        ("long chains", "--flash 4k --optimize size", "4,... bytes of flash"),
        ("stumps", "--ram 7", "8 bytes of RAM.*fewer features, or raise --ram"),
        ("a wide layer", "--flash 20k", "24,000 bytes of flash.*convert it to int8"),
        ("a wide layer", "--ram 8k", "12,032 bytes of RAM.*8,192.*narrower layers"),
    ],
)
def test_a_model_that_cannot_fit_is_refused_without_compiling(
    cli, tmp_path, monkeypatch, model, options, message
):
    monkeypatch.delattr(firmware, "build_image")
    (path := tmp_path / "model").write_bytes(SHRINKING[model]())
    arguments = "--target", "cortex-m4", "--out", tmp_path / "fw", *options.split()
    assert re.search(message, " ".join(cli("export", path, *arguments, status=2).err.split()))
