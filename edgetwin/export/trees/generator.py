"""LightGBM models as one C function with integer scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgetwin.component import Optimize
from edgetwin.errors import InputError
from edgetwin.export.fit import check_fit
from edgetwin.export.trees.assembler import IntegerAssembler
from edgetwin.export.trees.branches import lay_out_branches
from edgetwin.export.trees.columns import Inputs
from edgetwin.export.trees.least_flash import least_flash
from edgetwin.export.trees.scale import choose_scale
from edgetwin.export.trees.table import lay_out_table
from edgetwin.lightgbm_text import Ensemble, parse_model
from edgetwin.native.sources import render, runtime
from edgetwin.targets import Target


@dataclass(frozen=True)
class TreeCode:
    """`<symbol>.h` defines `static void <symbol>(x, scores)`; include it from one source file."""

    files: dict[str, str]
    outputs: int
    fraction_bits: int  # raw score = scores[k] / 2^fraction_bits
    error_bound: float  # of a raw score, for every input
    wide: bool  # scores are int64_t, not int32_t
    used_features: tuple[int, ...]


def generate_trees(
    models: Sequence[str | Ensemble],
    symbol: str,
    *,
    inputs: Inputs,
    optimize: Optimize = "speed",
    portable: bool = False,
    fraction_bits: int | None = None,
    allow_wide: bool = False,
    target: Target | None = None,
) -> TreeCode:
    """Compile models, or their texts, that share `x`: int32_t, or float bits as uint32_t.

    Models that cannot fit `target` are refused.
    """
    ensembles = [parse_model(model) if isinstance(model, str) else model for model in models]
    source, scale = ensembles[0].source, choose_scale(ensembles, fraction_bits)
    if scale.wide and not allow_wide:
        raise InputError(
            f"the scores of {source} overflow 32 bits: the boosting diverged. "
            "Train again with max_delta_step or lambda_l2."
        )
    if target:
        least = least_flash(ensembles, inputs, scale.fraction_bits)
        packing = ", try --optimize size" * (least["size"] <= target.flash.size)
        check_fit(
            target, source, least[optimize], "flash", f"Train fewer or smaller trees{packing}"
        )
    forest = IntegerAssembler(ensembles, inputs, scale.fraction_bits).assemble()
    if target:  # the features, and each column's bin
        needed = 4 * len(ensembles[0].features)
        needed += len(forest.columns) * (4 if optimize == "speed" else 1)
        check_fit(target, source, needed, "RAM", "Train on fewer features")
    values = {
        "symbol": symbol,
        "inputs": inputs,
        "score_bits": 64 if scale.wide else 32,
    }
    if optimize == "size" and any(score.trees for score in forest.scores):
        text = render("trees_table.h.j2", code=lay_out_table(forest, portable), **values)
    else:
        text = render(
            "trees_branches.h.j2", code=lay_out_branches(forest, symbol, inputs), **values
        )
    return TreeCode(
        files={f"{symbol}.h": text, **runtime("et_fixed.h", "et_hints.h", "et_trees.h")},
        outputs=len(forest.scores),
        fraction_bits=scale.fraction_bits,
        error_bound=scale.error_bound,
        wide=scale.wide,
        used_features=tuple(sorted({column.feature for column in forest.columns})),
    )
