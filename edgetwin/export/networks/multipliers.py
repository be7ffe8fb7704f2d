"""Integer multipliers that round exactly as LiteRT's reference kernels do."""

import math
from dataclasses import astuple, dataclass
from fractions import Fraction

import numpy as np

from edgetwin.export.networks.graph import Unsupported, rounded

LARGEST_OUTPUT = 2**16  # in steps from the zero point; beyond it every output saturates


@dataclass(frozen=True)
class Rescale:
    """`et_rescale`: (x - zero) * 2^left * multiplier / 2^31 / 2^right."""

    zero: int = 0
    left: int = 0
    multiplier: int = 0
    right: int = 0

    def __str__(self) -> str:
        return "{" + ", ".join(map(str, astuple(self))) + "}"


def rescale(factor: float, zero: int = 0, left: int = 0) -> Rescale:
    """`factor` * 2^`left` with a multiplier of 31 bits, as the element-wise kernels hold it."""
    fraction, exponent = math.frexp(factor)
    multiplier = math.floor(math.ldexp(fraction, 31) + 0.5)
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    if exponent < -31:
        return Rescale(zero)
    if exponent + left > 30:
        raise Unsupported(f"its scales differ by a factor of {factor:.3g}")
    return Rescale(zero, left + max(exponent, 0), multiplier, max(-exponent, 0))


def q64_multiplier(factor: float, reach: int) -> int | None:
    """An M such that sum * M / 2^64, rounded, is C's round(sum * factor) wherever |sum| <= reach.

    The output steps where 2 * factor passes a fraction odd / sum. With sums below 2^31 those
    fractions lie over 2^-62 apart, so only the nearest one matters, and M is put on its right
    side. None if the sums or M do not fit, or the product's own rounding takes both sides.
    """
    if reach >= 2**31 or factor >= 0.499:
        return None
    reach = max(1, min(reach, math.ceil(LARGEST_OUTPUT / factor)))
    nearest = Fraction(2 * factor).limit_denominator(reach)
    if nearest.numerator % 2 == 0:
        return round(math.ldexp(factor, 64))
    odd = np.arange(1, reach // nearest.denominator + 1, 2)
    up = 2 * rounded(odd * nearest.denominator * factor) > odd * nearest.numerator
    if up.all():
        return math.floor(nearest * 2**63) + 1
    return None if up.any() else math.ceil(nearest * 2**63) - 1


def signed_words(multiplier: int) -> tuple[int, int]:
    """(high, low), both int32, with multiplier = high * 2^32 + low."""
    high = (multiplier + 2**31) >> 32
    return high, multiplier - (high << 32)
