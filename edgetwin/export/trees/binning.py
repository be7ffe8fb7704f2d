"""Columns as small integers: each key is replaced, once per call, by its rank among the splits'."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass

from m2cgen import ast

from edgetwin.export.trees.assembler import Forest, InSetExpr
from edgetwin.export.trees.columns import Column, Rule


@dataclass(frozen=True)
class Search:
    """Where a column's keys lie in the table of all keys. With none, splits test the key itself."""

    column: Column
    start: int
    count: int


class Binning:
    """The tables that bin a forest's columns, and its tests in terms of those bins."""

    def __init__(self, forest: Forest, unbinned: Collection[Column] = ()) -> None:
        self.keys: list[int] = []
        self.searches: list[Search] = []
        for column, usage in forest.columns.items():
            keys = () if column in unbinned else usage.keys
            self.searches.append(Search(column, len(self.keys), len(keys)))
            self.keys += keys
        self._slots = {search.column: slot for slot, search in enumerate(self.searches)}
        counts = [search.count for search in self.searches if search.column.rule == Rule.CATEGORY]
        self.numeric = len(self.searches) - len(counts)  # the slots before the categories
        self.set_words = max(counts, default=0) // 16 + 1
        self._sets: dict[int, int] = {}  # bits over bins -> its index

    def operands(self, test: ast.BoolExpr) -> tuple[int, int]:
        """The slot that a test reads, and the last value that goes left or the index of its set."""
        slot = self._slots[test.left.index]
        search = self.searches[slot]

        def rank(key: int) -> int:
            end = search.start + search.count
            return bisect_left(self.keys, key, search.start, end) - search.start

        if isinstance(test, InSetExpr):  # bin 0 is for the categories of no set
            bits = sum(2 << rank(member) for member in test.members)
            return slot, self._sets.setdefault(bits, len(self._sets))
        return slot, rank(test.right.value) if search.count else test.right.value

    @property
    def sets(self) -> list[int]:
        """The sets that `operands` has met, as `set_words` 16-bit words each."""
        return [bits >> 16 * word & 0xFFFF for bits in self._sets for word in range(self.set_words)]
