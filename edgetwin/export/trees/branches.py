"""For speed: each split becomes a compare and a branch."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from m2cgen import ast

from edgetwin.export.trees.assembler import Forest, InSetExpr, SplitExpr
from edgetwin.export.trees.binning import Binning
from edgetwin.export.trees.columns import KEY_MIN, Rule

# Compile time grows faster than a function's length, and a call costs about five instructions.
LINES_PER_PART = 600
# Below this, searching a column's thresholds costs more flash and time than 32-bit compares do.
MIN_SPLITS_TO_BIN = 16


@dataclass(frozen=True)
class Part:
    """The body of one function, which adds some trees to one score."""

    score: int
    lines: list[str]


@dataclass(frozen=True)
class Branches:
    """What the template `trees_branches.h.j2` needs."""

    binning: Binning
    parts: list[Part]


def lay_out_branches(forest: Forest, symbol: str) -> Branches:
    """The forest as C statements. They jump forward only, so depth needs no nesting."""
    rare = {
        column
        for column, usage in forest.columns.items()
        if usage.splits < MIN_SPLITS_TO_BIN and column.rule != Rule.CATEGORY
    }
    binning = Binning(forest, unbinned=rare)
    parts: list[Part] = []
    labels = count()
    for index, score in enumerate(forest.scores):
        for tree in score.trees:
            if not parts or parts[-1].score != index or len(parts[-1].lines) > LINES_PER_PART:
                parts.append(Part(index, []))
            parts[-1].lines.extend(_statements(tree, binning, labels, symbol))
    return Branches(binning, parts)


def _statements(
    root: SplitExpr, binning: Binning, labels: Iterator[int], symbol: str
) -> Iterator[str]:
    """The likelier child follows its parent; the likeliest leaf comes last and needs no jump."""
    end = f"end{next(labels)}"
    pending = [(root, "")]
    while pending:
        node, label = pending.pop()
        if isinstance(node, ast.NumVal):
            yield f"{label}leaf = {node.value}; goto {end};"
            continue
        near, far = (node.body, node.orelse) if node.likely else (node.orelse, node.body)
        target = f"n{next(labels)}"
        yield f"{label}if ({_condition(node, binning, symbol)}) goto {target};"
        pending += [(far, f"{target}: "), (near, "")]
    yield f"{end}: sum += leaf;"


def _condition(split: SplitExpr, binning: Binning, symbol: str) -> str:
    """When to jump to the less likely child."""
    slot, operand = binning.operands(split.test)
    if isinstance(split.test, InSetExpr):
        member = f"et_in_set({symbol}_sets + {operand * binning.set_words}, b[{slot}])"
        return f"!{member}" if split.likely else member
    return f"b[{slot}] {'>' if split.likely else '<='} {'INT32_MIN' if operand == KEY_MIN else operand}"
