"""For size: the trees become one table of equal cells, walked by one loop.

A tree is its length, then its nodes in preorder. A split is three cells: slot, operand, and the
distance to its right child. A leaf is `leaf_cells` cells, the most significant first, with the
number of slots added to the first so that it cannot be taken for a split.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from m2cgen import ast

from edgetwin.export.trees.assembler import Forest, SplitExpr
from edgetwin.export.trees.binning import Binning


@dataclass(frozen=True)
class Table:
    """What the template `trees_table.h.j2` needs."""

    binning: Binning
    cell_bits: int
    leaf_cells: int
    cells: list[int]
    ends: list[int]  # of each score's trees


def lay_out_table(forest: Forest, portable: bool) -> Table:
    """The forest in the narrowest cells that hold it."""
    binning = Binning(forest)
    largest_bin = max(search.count for search in binning.searches)
    for bits in (16,) if portable else (8, 16):
        if max(largest_bin, len(binning.searches)) < 1 << bits:
            table = _table(forest, binning, bits)
            if max(table.cells) < 1 << bits:
                return table
    return _table(forest, binning, 32)


def _table(forest: Forest, binning: Binning, bits: int) -> Table:
    slots = len(binning.searches)
    nodes = (node for score in forest.scores for tree in score.trees for node in _preorder(tree))
    largest = max(node.value for node in nodes if isinstance(node, ast.NumVal))
    leaf_cells = 1
    while slots + (largest >> bits * (leaf_cells - 1)) >= 1 << bits:
        leaf_cells += 1
    cells: list[int] = []
    ends = []
    for score in forest.scores:
        for tree in score.trees:
            cells += _tree_cells(tree, binning, bits, leaf_cells)
        ends.append(len(cells))
    return Table(binning, bits, leaf_cells, cells, ends)


def _tree_cells(root: SplitExpr, binning: Binning, bits: int, leaf_cells: int) -> list[int]:
    cells = [0]
    parents: dict[int, int] = {}  # id of a right child -> where its parent starts
    for node in _preorder(root):
        if (parent := parents.get(id(node))) is not None:
            cells[parent + 2] = len(cells) - parent
        if isinstance(node, ast.NumVal):
            digits = [node.value >> bits * k & (1 << bits) - 1 for k in reversed(range(leaf_cells))]
            cells += [digits[0] + len(binning.searches), *digits[1:]]
        else:
            parents[id(node.orelse)] = len(cells)
            cells += [*binning.operands(node.test), 0]
    cells[0] = len(cells)
    return cells


def _preorder(root: SplitExpr) -> Iterator[ast.Expr]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, SplitExpr):
            pending += [node.orelse, node.body]
