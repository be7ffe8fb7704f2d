/* Scores as probabilities in Q15: 32768 is 1. Each is within 1e-4 of the exact function's. */
#ifndef ET_PROBABILITY_H
#define ET_PROBABILITY_H

#include "et_fixed.h"

/* exp(-gap / 2^fraction_bits) in Q30, for fraction_bits in 0..30. */
static inline uint32_t et_exp_below(uint32_t gap, int fraction_bits)
{
    /* As 2^-(whole + part), with a polynomial in part (Q31) for the second factor. */
    const uint64_t power = (uint64_t)gap * UINT32_C(3098164009) >> fraction_bits; /* log2(e) */
    const int32_t part = (int32_t)(power & UINT32_C(0x7FFFFFFF));
    int32_t y = INT32_C(118465920); /* coefficients in Q34, Q33, ... Q30 */
    if (power >> 31 > 30u) {
        return 0;
    }
    y = et_mul_high(y, part) - INT32_C(458254334);
    y = et_mul_high(y, part) + INT32_C(1028774361);
    y = et_mul_high(y, part) - INT32_C(1488369391);
    y = et_mul_high(y, part) + (INT32_C(1) << 30);
    return (uint32_t)y >> (int)(power >> 31);
}

/* part / whole in Q15, rounded, for part <= whole and whole >= 2^30. */
static inline uint16_t et_share_q15(uint32_t part, uint64_t whole)
{
    const uint32_t divisor = (uint32_t)(whole >> 14);
    return (uint16_t)(((part << 1) + divisor / 2u) / divisor);
}

/* The softmax of `count` (1 or more) scores with `fraction_bits` in 0..30. */
static inline void et_softmax_q15(const int32_t *scores, uint16_t count, int fraction_bits,
                                  uint16_t *probabilities)
{
    int32_t best = scores[0];
    uint64_t sum = 0;
    uint16_t k;
    for (k = 1; k < count; ++k) {
        best = scores[k] > best ? scores[k] : best;
    }
    for (k = 0; k < count; ++k) {
        sum += et_exp_below((uint32_t)best - (uint32_t)scores[k], fraction_bits);
    }
    for (k = 0; k < count; ++k) {
        const uint32_t part = et_exp_below((uint32_t)best - (uint32_t)scores[k], fraction_bits);
        probabilities[k] = et_share_q15(part, sum);
    }
}

/* 1 / (1 + exp(-score)) for a score with `fraction_bits` in 0..30. */
static inline uint16_t et_sigmoid_q15(int32_t score, int fraction_bits)
{
    const uint32_t lesser = et_exp_below(et_abs(score), fraction_bits);
    const uint16_t share = et_share_q15(lesser, (uint64_t)lesser + (UINT32_C(1) << 30));
    return score < 0 ? share : (uint16_t)(32768u - share);
}

#endif
