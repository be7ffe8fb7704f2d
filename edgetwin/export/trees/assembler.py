"""LightGBM models as m2cgen syntax trees over integers.

m2cgen's own LightGBM assembler recurses, works from rounded JSON, and knows neither categories
nor zero as missing. This one builds the same nodes from the model's text, without those limits.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from m2cgen import ast
from m2cgen.assemblers.base import ModelAssembler

from edgetwin.export.trees.columns import (
    KEY_MAX,
    KEY_MIN,
    Column,
    Inputs,
    Rule,
    last_key_left,
    split_rule,
)
from edgetwin.export.trees.scale import integer_base, integer_leaves, trees_by_output
from edgetwin.lightgbm_text import Ensemble, Tree


class InSetExpr(ast.BoolExpr):  # type: ignore[misc]
    """Whether the category `left` is one of `members`."""

    def __init__(self, left: ast.FeatureRef, members: tuple[int, ...]) -> None:
        self.left, self.members = left, members


class SplitExpr(ast.IfExpr):  # type: ignore[misc]
    """A split that knows which way most training rows went."""

    def __init__(self, test: ast.BoolExpr, left: ast.Expr, right: ast.Expr, likely: bool) -> None:
        super().__init__(test, left, right)
        self.likely = likely


@dataclass(frozen=True)
class Score:
    """`base` plus one leaf, never negative, of each tree."""

    base: int
    trees: tuple[SplitExpr, ...]


@dataclass(frozen=True)
class Usage:
    """How the splits use one column."""

    keys: tuple[int, ...]  # its thresholds or categories, rising
    splits: int


@dataclass(frozen=True)
class Forest:
    """Each `FeatureRef` of the scores' trees holds a `Column` as its index."""

    scores: tuple[Score, ...]
    columns: dict[Column, Usage]  # categories last; otherwise the most used first


class IntegerAssembler(ModelAssembler):  # type: ignore[misc]
    """Assembles models that share their inputs."""

    def __init__(self, models: Sequence[Ensemble], inputs: Inputs, fraction_bits: int) -> None:
        super().__init__(models)
        self._inputs, self._bits = inputs, fraction_bits
        self._keys: defaultdict[Column, set[int]] = defaultdict(set)
        self._splits: Counter[Column] = Counter()

    def assemble(self) -> Forest:
        scores = tuple(self._assemble_score(trees) for trees in trees_by_output(self.model))
        order = sorted(self._keys, key=lambda c: (c.rule == Rule.CATEGORY, -self._splits[c], c))
        return Forest(
            scores, {c: Usage(tuple(sorted(self._keys[c])), self._splits[c]) for c in order}
        )

    def _assemble_score(self, trees: Sequence[Tree]) -> Score:
        roots = [self._assemble_tree(tree) for tree in trees]
        constant = sum(root.value for root in roots if isinstance(root, ast.NumVal))
        splits = tuple(root for root in roots if isinstance(root, SplitExpr))
        return Score(integer_base(trees, self._bits) + constant, splits)

    def _assemble_tree(self, tree: Tree) -> ast.Expr:
        """Children come after their parents, so one backward pass builds the tree."""
        leaves = integer_leaves(tree, self._bits).tolist()
        built = {~leaf: ast.NumVal(value, dtype=int) for leaf, value in enumerate(leaves)}
        rows = {~leaf: count for leaf, count in enumerate(tree.leaf_rows)}
        for node in reversed(range(len(tree.left))):
            left, right = tree.left[node], tree.right[node]
            rows[node] = rows[left] + rows[right]
            if isinstance(built[left], ast.NumVal) and built[left] == built[right]:
                built[node] = built[left]
            elif isinstance(test := self._assemble_test(tree, node), bool):
                built[node] = built[left if test else right]
            else:
                built[node] = SplitExpr(test, built[left], built[right], rows[left] >= rows[right])
        return built[0 if tree.left else ~0]

    def _assemble_test(self, tree: Tree, node: int) -> "ast.BoolExpr | bool":
        """The condition for going left; a bool if every input goes the same way."""
        column = Column(tree.feature[node], split_rule(tree.decision[node], self._inputs))
        if column.rule == Rule.CATEGORY:
            keys = tree.categories[int(tree.threshold[node])]
            if not keys:
                return False
            test = InSetExpr(ast.FeatureRef(column), keys)
        else:
            key = last_key_left(tree.threshold[node], column.rule, self._inputs)
            if not KEY_MIN <= key < KEY_MAX:
                return key >= KEY_MAX
            keys = (key,)
            test = ast.CompExpr(ast.FeatureRef(column), ast.NumVal(key, int), ast.CompOpType.LTE)
        self._keys[column].update(keys)
        self._splits[column] += 1
        return test
