"""Small models and components that tests make for themselves."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from edgetwin.component import Component, Field, Harness, Interface
from edgetwin.export.assembly import assemble
from edgetwin.export.image import build_image
from edgetwin.native.toolchain import find_compiler
from edgetwin.targets import find_target


def needs(*programs):
    missing = [program for program in programs if shutil.which(program) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)} on PATH")


def train_trees(path, seed):
    import lightgbm

    x = np.random.default_rng(seed).normal(size=(600, 4))
    y = (x[:, 0] > 0).astype(int) + (x[:, 1] * x[:, 2] > 0.2)
    settings = {"objective": "multiclass", "num_class": 3, "num_leaves": 7, "verbose": -1}
    lightgbm.train({**settings, "num_threads": 1}, lightgbm.Dataset(x, y), 5).save_model(path)
    return path


def summer(width=2, extra=""):
    """A component whose outputs are its inputs plus a running total, so each step leaves a mark."""
    header = (
        "#include <stdint.h>\nvoid twin_sum(uint32_t *total, const uint32_t *x, uint32_t *y);\n"
    )
    source = f"""#include "twin_ukf.h"
        void twin_sum(uint32_t *total, const uint32_t *x, uint32_t *y) {{
            {extra}
            *total += x[0];
            for (int k = 0; k < {width}; k++) y[k] = x[k] + *total;
        }}"""
    x, y = (Field(name=name, dtype="uint32", count=width) for name in "xy")
    return Component(
        Interface(name="ukf", check="none", inputs=(x,), outputs=(y,)),
        Path("summer"),
        {"twin_ukf.h": header, "twin_ukf.c": source},
        Harness(call="twin_sum(&total, x, y);", state="uint32_t total", reset="total = 0;"),
    )


def image_of(component, target_name):
    """The target, the sources and the linked image of one component."""
    target, ports = find_target(target_name)
    compiler = find_compiler(target.core)
    sources = assemble([component], ["00" * 32], "twin", target, ports, compiler).sources
    return target, sources, build_image(sources, target, compiler)
