"""For speed: each split becomes a compare and a branch."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from m2cgen import ast

from edgetwin.export.trees.assembler import Forest, InSetExpr, SplitExpr
from edgetwin.export.trees.binning import Binning
from edgetwin.export.trees.columns import KEY_MIN, Inputs, Rule

# Compile time grows faster than a function's length, and a call costs about five instructions.
LINES_PER_PART = 600
# Below this, searching a column's thresholds costs more flash and time than comparing keys does.
# A float's key needs a 32-bit constant; an integer feature's mostly fits in the instruction.
MIN_SPLITS_TO_BIN = {"float32": 16, "int32": 200}


@dataclass(frozen=True)
class Part:
    """The body of one function, which adds some trees to one score."""

    score: int
    lines: list[str]


@dataclass(frozen=True)
class Branches:
    """What the template `trees_branches.h.j2` needs."""

    binning: Binning
    bases: list[int]  # what each score starts from
    parts: list[Part]

    @property
    def finders(self) -> list[tuple[Rule, int]]:
        """Columns with the same rule, and as many bits in their count, share one search."""
        searches = self.binning.searches[: self.binning.numeric]
        return sorted({(s.column.rule, s.count.bit_length()) for s in searches if s.count})


def lay_out_branches(forest: Forest, symbol: str, inputs: Inputs) -> Branches:
    """The forest as C statements. They jump forward only, so depth needs no nesting."""
    rare = {
        column
        for column, usage in forest.columns.items()
        if usage.splits < MIN_SPLITS_TO_BIN[inputs] and column.rule != Rule.CATEGORY
    }
    binning = Binning(forest, unbinned=rare)
    parts: list[Part] = []
    bases = []
    labels = count()
    for index, score in enumerate(forest.scores):
        bases.append(score.base + sum(map(_usual_leaf, score.trees)))
        for tree in score.trees:
            if not parts or parts[-1].score != index or len(parts[-1].lines) > LINES_PER_PART:
                parts.append(Part(index, []))
            parts[-1].lines.extend(_statements(tree, binning, labels, symbol))
    return Branches(binning, bases, parts)


def _usual_leaf(node: ast.Expr) -> int:
    """The leaf at the end of the likelier turns. It goes into the base, so it costs no addition."""
    while isinstance(node, SplitExpr):
        node = node.body if node.likely else node.orelse
    return int(node.value)


def _statements(
    root: SplitExpr, binning: Binning, labels: Iterator[int], symbol: str
) -> Iterator[str]:
    """The likelier child follows its parent."""
    end, usual = f"end{next(labels)}", _usual_leaf(root)
    pending = [(root, "")]
    while pending:
        node, label = pending.pop()
        if isinstance(node, ast.NumVal):
            step = node.value - usual
            addition = f"sum {'-' if step < 0 else '+'}= {abs(step)}; " if step else ""
            yield f"{label}{addition}goto {end};"
            continue
        near, far = (node.body, node.orelse) if node.likely else (node.orelse, node.body)
        target = f"n{next(labels)}"
        yield f"{label}if ({_condition(node, binning, symbol)}) goto {target};"
        pending += [(far, f"{target}: "), (near, "")]
    yield f"{end}:;"


def _condition(split: SplitExpr, binning: Binning, symbol: str) -> str:
    """When to jump to the less likely child."""
    slot, operand = binning.operands(split.test)
    if isinstance(split.test, InSetExpr):
        member = f"et_in_set({symbol}_sets + {operand * binning.set_words}, b[{slot}])"
        return f"!{member}" if split.likely else member
    limit = "INT32_MIN" if operand == KEY_MIN else operand
    return f"b[{slot}] {'>' if split.likely else '<='} {limit}"
