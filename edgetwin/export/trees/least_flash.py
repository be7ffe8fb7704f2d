"""The flash that trees take at the least, found in a fraction of the time that building takes."""

import math
from collections.abc import Hashable, Sequence
from itertools import chain

from edgetwin.component import Optimize
from edgetwin.export.trees.branches import LINES_PER_PART
from edgetwin.export.trees.columns import KEY_MAX, KEY_MIN, Inputs, Rule, last_key_left, split_rule
from edgetwin.export.trees.scale import integer_leaves, trees_by_output
from edgetwin.lightgbm_text import Ensemble, Tree

BRANCH_BYTES = 6  # a compare, a branch and an addition, in the shortest encodings of any core
TABLE_BYTES = 4  # a split and a leaf, in the densest format

_Test = tuple[Hashable, int]  # what a split reads, and the last value of that to go left


def least_flash(
    models: Sequence[Ensemble], inputs: Inputs, fraction_bits: int
) -> dict[Optimize, int]:
    """Bytes for each layout. A tree needs a split for each further value that it can give.

    Compilers merge equal tests of one function, and equal functions, so those count once as code.
    """
    total = 0
    unshared: dict[int, int] = {}  # splits, by the hash of a tree's tests
    last_made: dict[_Test, int] = {}  # the total just after a tree that makes this test
    for tree in chain(*trees_by_output(models)):
        tests = [_test(tree, node, inputs) for node in range(len(tree.left))]
        values = integer_leaves(tree, fraction_bits)[_reachable_leaves(tree, tests)]
        splits = len(set(values.tolist())) - 1
        nearby = total - LINES_PER_PART // 2  # a split and a leaf take a line each
        shared = sum(last_made.get(test, -math.inf) >= nearby for test in tests)
        unshared.setdefault(hash(frozenset(tests)), max(splits - shared, 0))
        total += splits
        last_made.update(dict.fromkeys(tests, total))
    return {"speed": BRANCH_BYTES * sum(unshared.values()), "size": TABLE_BYTES * total}


def _test(tree: Tree, node: int, inputs: Inputs) -> _Test:
    feature, rule = tree.feature[node], split_rule(tree.decision[node], inputs)
    if rule == Rule.CATEGORY:
        members = tree.categories[int(tree.threshold[node])]
        return (feature, members), 0 if members else KEY_MIN - 1
    return (feature, rule), last_key_left(tree.threshold[node], rule, inputs)


def _reachable_leaves(tree: Tree, tests: list[_Test]) -> list[int]:
    """Those whose path does not contradict itself."""
    leaves = []
    pending: list[tuple[int, dict[Hashable, tuple[int, int]]]] = [(0 if tests else ~0, {})]
    while pending:
        node, ranges = pending.pop()
        if node < 0:
            leaves.append(~node)
            continue
        column, key = tests[node]
        low, high = ranges.get(column, (KEY_MIN, KEY_MAX))
        if low <= key:
            pending.append((tree.left[node], {**ranges, column: (low, min(high, key))}))
        if key < high:
            pending.append((tree.right[node], {**ranges, column: (max(low, key + 1), high)}))
    return leaves
