"""For size: the trees become one table of equal cells, walked by one loop.

A tree is its length, then its nodes in preorder. A node's first cell is a split's if it lies below
`leaf_start`. A split is three cells (slot, operand, distance to the right child), or one cell with
those as bit fields. A leaf is `leaf_cells` cells, the most significant first, with `leaf_start`
added to the first; one too large for that is a cell of all ones, then `long_cells` cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from m2cgen import ast

from edgetwin.export.trees.assembler import Forest, SplitExpr
from edgetwin.export.trees.binning import Binning


@dataclass(frozen=True)
class Format:
    """How nodes are written in cells of `bits` bits."""

    bits: int
    leaf_start: int
    leaf_cells: int
    long_cells: int  # 0 if no leaf needs the long form
    fields: tuple[int, int] | None = None  # of a one-cell split: bits of its slot and its operand

    def leaf(self, value: int) -> list[int]:
        first, *rest = self._digits(value, self.leaf_cells)
        if first + self.leaf_start < (1 << self.bits) - 1:
            return [first + self.leaf_start, *rest]
        return [(1 << self.bits) - 1, *self._digits(value, self.long_cells)]

    def split(self, slot: int, operand: int, left_cells: int) -> list[int]:
        if self.fields is None:
            return [slot, operand, 3 + left_cells]
        slot_bits, operand_bits = self.fields  # every subtree has an odd number of cells
        return [(left_cells // 2 << slot_bits | slot) << operand_bits | operand]

    def _digits(self, value: int, count: int) -> list[int]:
        rest = [value >> self.bits * k & (1 << self.bits) - 1 for k in reversed(range(count - 1))]
        return [value >> self.bits * (count - 1), *rest]


@dataclass(frozen=True)
class Table:
    """What the template `trees_table.h.j2` needs."""

    binning: Binning
    bases: list[int]  # what each score starts from
    format: Format
    cells: list[int]
    ends: list[int]  # of each score's trees


# A tree in preorder: a leaf is its value, a split its slot and operand.
Nodes = list[int | tuple[int, int]]


def lay_out_table(forest: Forest, portable: bool) -> Table:
    """The forest in the format that takes the least flash."""
    binning = Binning(forest)
    scores = [[list(_preorder(tree, binning)) for tree in score.trees] for score in forest.scores]
    trees = [tree for score in scores for tree in score]
    largest_bin = max(search.count for search in binning.searches)
    tables = []
    for form in _formats(trees, len(binning.searches), portable):
        cells: list[int] = []
        ends = []
        for score in scores:
            for tree in score:
                cells += _tree_cells(tree, form)
            ends.append(len(cells))
        if max(largest_bin, *cells) < 1 << form.bits:
            tables.append(Table(binning, [s.base for s in forest.scores], form, cells, ends))
    return min(tables, key=lambda table: len(table.cells) * table.format.bits)


def _formats(trees: list[Nodes], slots: int, portable: bool) -> Iterator[Format]:
    leaves = sorted(node for tree in trees for node in tree if isinstance(node, int))
    usual, largest = leaves[len(leaves) * 2 // 3], leaves[-1]
    for bits in (16, 32) if portable else (8, 16, 32):
        if (room := (1 << bits) - 1 - slots) > 0:
            count = next(n for n in range(1, 10) if usual >> bits * (n - 1) < room)
            fits = largest >> bits * (count - 1) < room
            yield Format(bits, slots, count, 0 if fits else -(-largest.bit_length() // bits))
    operand = max(node[1] for tree in trees for node in tree if isinstance(node, tuple))
    fields = (slots - 1).bit_length(), operand.bit_length()
    start = max(map(len, trees)) // 2 << sum(fields)
    if start + largest < 0xFFFF:
        yield Format(16, start, 1, 0, fields)


def _tree_cells(tree: Nodes, form: Format) -> list[int]:
    """Built from the last node back, so that each split knows the size of its left subtree."""
    cells: list[int] = []
    sizes: list[int] = []
    for node in reversed(tree):
        if isinstance(node, int):
            own, below = form.leaf(node), 0
        else:
            left = sizes.pop()
            own, below = form.split(*node, left), left + sizes.pop()
        cells += reversed(own)
        sizes.append(len(own) + below)
    return [len(cells) + 1, *reversed(cells)]


def _preorder(root: SplitExpr, binning: Binning) -> Iterator[int | tuple[int, int]]:
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.NumVal):
            yield node.value
        else:
            yield binning.operands(node.test)
            pending += [node.orelse, node.body]
