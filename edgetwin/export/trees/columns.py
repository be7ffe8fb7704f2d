"""Each split as a test on an integer key, which orders inputs exactly as LightGBM does.

`et_trees.h` computes the same keys on the device.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from typing import Literal, TypeAlias

import numpy as np

from edgetwin import lightgbm_text as lgb

Inputs: TypeAlias = Literal["int32", "float32"]
KEY_MIN, KEY_MAX = -(2**31), 2**31 - 1


class Rule(IntEnum):
    """Where a key puts missing values: below every threshold, or above."""

    PLAIN = 0  # NaN counts as 0
    NAN_LOW = 1
    NAN_HIGH = 2
    ZERO_LOW = 3  # 0 and NaN
    ZERO_HIGH = 4
    CATEGORY = 5


@dataclass(frozen=True, order=True)
class Column:
    """One feature under one rule. The device computes its key once per call."""

    feature: int
    rule: Rule


@cache
def split_rule(decision: int, inputs: Inputs) -> Rule:
    """The rule of a split with LightGBM's decision type `decision`."""
    if decision & lgb.CATEGORICAL:
        return Rule.CATEGORY
    low = decision & lgb.DEFAULT_LEFT
    if decision >> 2 == lgb.MISSING_ZERO:
        return Rule.ZERO_LOW if low else Rule.ZERO_HIGH
    if decision >> 2 == lgb.MISSING_NAN and inputs == "float32":
        return Rule.NAN_LOW if low else Rule.NAN_HIGH
    return Rule.PLAIN


@lru_cache(maxsize=2**16)  # a feature has few thresholds, which its splits repeat
def last_key_left(threshold: float, rule: Rule, inputs: Inputs) -> int:
    """The largest key that goes left; KEY_MIN - 1 if none does."""
    if inputs == "float32":
        return _last_float_left(threshold)
    key = math.floor(min(max(threshold, KEY_MIN - 1), KEY_MAX))
    # Zero moves to one end of the keys, and the integers between close the gap that it leaves.
    if rule == Rule.ZERO_LOW and key < 0:
        return key + 1
    return key - 1 if rule == Rule.ZERO_HIGH and key >= 0 else key


def _last_float_left(threshold: float) -> int:
    if -lgb.ZERO <= threshold < lgb.ZERO:  # inputs in this band all count as 0
        return _float_key(lgb.ZERO) if threshold >= 0 else _float_key(-lgb.ZERO) - 1
    with np.errstate(over="ignore"):
        nearest = float(np.float32(threshold))
    return _float_key(nearest) - (nearest > threshold)


def _float_key(value: float) -> int:
    magnitude = int(np.float32(abs(value)).view(np.int32))
    return -magnitude if value < 0 else magnitude
