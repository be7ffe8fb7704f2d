"""A LightGBM text model as the `classifier` component."""

import math
from dataclasses import dataclass
from pathlib import Path

from edgetwin.component import Component, Field, Harness, Interface, Options
from edgetwin.errors import InputError
from edgetwin.export.trees.generator import TreeCode, generate_trees
from edgetwin.lightgbm_text import Ensemble, read_model
from edgetwin.native.sources import render, runtime

LOGIT_BITS = 16
LOGIT_LIMIT = 16  # exp(-16) is far below one step of Q15
GAIN_BITS = 40


@dataclass(frozen=True)
class Logits:
    """logit in Q16 = (score limited to ±`limit`) * `gain` / 2^40"""

    limit: int
    gain: int
    softmax: bool  # otherwise each score goes through a sigmoid


def compile_trees(path: Path, options: Options) -> Component:
    """Float32 features in; the raw scores, the class and, on request, probabilities out."""
    model = read_model(path)
    classifies = model.task != "regression"
    if options.probabilities and not classifies:
        raise InputError(
            f"{path} has the objective {model.objective!r}, which gives no probabilities. "
            "Leave out --probabilities."
        )
    name = f"{options.prefix}_classifier"
    code = generate_trees(
        [model],
        f"{name}_trees",
        inputs="float32",
        optimize=options.optimize,
        portable=options.portable,
        allow_wide=True,
        target=options.target,
    )
    logits = _logits(model, code) if options.probabilities else None
    values = {
        "name": name,
        "model": model,
        "code": code,
        "classifies": classifies,
        "logits": logits,
    }
    files = {
        f"{name}.h": render("trees_public.h.j2", **values),
        f"{name}.c": render("trees_public.c.j2", **values),
        **code.files,
        **(runtime("et_probability.h") if logits else {}),
    }
    interface = _interface(model, code, options.probabilities)
    harness = _harness(name, code, classifies, options.probabilities)
    return Component(interface, path, files, harness, ("lightgbm", "m2cgen"))


def _logits(model: Ensemble, code: TreeCode) -> Logits:
    step = min(math.ldexp(model.logit_scale, -code.fraction_bits), LOGIT_LIMIT)
    softmax = model.outputs > 1 and model.task != "one-vs-all"
    limit = min(math.ceil(LOGIT_LIMIT / step), 2**62)
    return Logits(limit, round(math.ldexp(step, LOGIT_BITS + GAIN_BITS)), softmax)


def _interface(model: Ensemble, code: TreeCode, probabilities: bool) -> Interface:
    if code.wide:  # the low word, then the high one
        outputs = [Field(name="score_words", dtype="uint32", count=2 * code.outputs)]
    else:
        outputs = [Field(name="scores", dtype="int32", count=code.outputs)]
    if model.task != "regression":
        outputs.append(Field(name="label", dtype="uint16"))
    if probabilities:
        outputs.append(Field(name="probabilities", dtype="uint16", count=code.outputs))
    return Interface(
        name="classifier",
        check="trees",
        inputs=(Field(name="features", dtype="uint32", count=len(model.features)),),
        outputs=tuple(outputs),
        details={"fraction_bits": code.fraction_bits, "error_bound": code.error_bound},
    )


def _harness(name: str, code: TreeCode, classifies: bool, probabilities: bool) -> Harness:
    call = f"{'label[0] = ' * classifies}{name}_predict(features, scores);"
    if probabilities:
        call += f"\n{name}_probabilities(scores, probabilities);"
    if not code.wide:
        return Harness(call)
    collect = (
        f"for (uint32_t k = 0; k < {2 * code.outputs}u; ++k) {{\n"
        "    score_words[k] = (uint32_t)((uint64_t)scores[k / 2u] >> (k % 2u * 32u));\n"
        "}"
    )
    return Harness(call, state=f"int64_t scores[{code.outputs}]", collect=collect)
