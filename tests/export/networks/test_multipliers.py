import numpy as np

from edgetwin.export.networks.graph import rounded
from edgetwin.export.networks.multipliers import q64_multiplier, signed_words


def test_q64_multiplier_steps_exactly_where_the_double_product_does():
    rng = np.random.default_rng(0)
    factors = [*(10 ** rng.uniform(-7, -0.5, 40)), *(1 / rng.integers(3, 5000, 60)), 2.0**-9]
    found = [(f, m) for f in map(float, factors) if (m := q64_multiplier(f, 2**31 - 1)) is not None]
    assert len(found) > 60
    for factor, multiplier in found:
        steps = np.rint((rng.integers(-(2**16), 2**16, 500) + 0.5) / factor).astype(np.int64)
        sums = (steps[abs(steps) < 2**31 - 1, None] + [-1, 0, 1]).ravel()
        ours = [(value * multiplier + 2**63) >> 64 for value in sums.tolist()]
        assert ours == rounded(sums * factor).tolist()
        high, low = signed_words(multiplier)
        assert high * 2**32 + low == multiplier and max(abs(high), abs(low)) <= 2**31


def test_no_multiplier_is_offered_where_ties_round_both_ways():
    sums = 49 * np.arange(1, 2000, 2)
    assert set(rounded(sums * (1 / 98)) * 2 > sums // 49) == {True, False}
    assert q64_multiplier(1 / 98, 2**20) is None
