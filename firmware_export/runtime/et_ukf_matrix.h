/* The filter's linear algebra.
 *
 * Each row of the covariance has its own power of two, chosen afresh in every frame, so a state
 * keeps 27 bits of its variance however large or small that is:
 *     entry(i, j) = covariance(i, j) * 2^(shift[i] + shift[j] - 32), for j <= i.
 */
#ifndef ET_UKF_MATRIX_H
#define ET_UKF_MATRIX_H

#include "et_ukf_arithmetic.h"

/* Where row i begins in a lower triangle that is stored row after row. */
#define ET_TRIANGLE(i) ((int32_t)(i) * ((i) + 1) / 2)

/* 1 / sqrt(x) = mantissa * 2^(exponent - 61). */
typedef struct {
    int32_t mantissa;
    int exponent;
} et_root;

ET_INLINE int et_leading_zeros_wide(uint64_t x)
{
    const uint32_t high = (uint32_t)(x >> 32);
    return high ? et_leading_zeros(high) : 32 + et_leading_zeros((uint32_t)x);
}

/* For x > 0. */
static et_root et_inverse_root(uint64_t x)
{
    et_root root;
    root.exponent = et_leading_zeros_wide(x) / 2;
    root.mantissa = et_rsqrt((uint32_t)((x << (2 * root.exponent)) >> 32));
    return root;
}

/* The shift that brings a variance in [1, 2^59) into [2^59, 2^61); 1 at least. */
ET_INLINE int16_t et_row_shift(int64_t variance)
{
    return (int16_t)((et_leading_zeros_wide((uint64_t)variance) - 3) / 2);
}

ET_INLINE int32_t et_normalised(int64_t covariance, int shifts)
{
    return et_signed((uint32_t)(((uint64_t)covariance << shifts) >> 32));
}

/* Multiplies an entry by the inverse of a root, in two parts so that no bit is lost. */
typedef struct {
    int up;
    int32_t mantissa;
} et_divider;

/* For the entries of the column that has this `shift`. */
ET_INLINE et_divider et_divider_of(et_root root, int shift)
{
    et_divider divider;
    divider.up = root.exponent > shift ? root.exponent - shift : 0;
    divider.mantissa = root.mantissa >> (divider.up + shift - root.exponent);
    return divider;
}

/* In a positive matrix the result is below 2^30.5. */
ET_INLINE int32_t et_divide(int32_t entry, et_divider divider)
{
    const int32_t raised = et_signed((uint32_t)entry << divider.up);
    return et_signed((uint32_t)et_mul_high(raised, divider.mantissa) * 8u);
}

/* covariance -= column column', in its first `end` rows. It wraps only if the covariance was not
 * positive, which `et_factorise` then reports. */
ET_NOINLINE void et_downdate(et_ukf_work *work, int end)
{
    int i, j;
    ET_UNROLLED_ROWS for (i = 0; i < ET_ROWS - 1 || i < ET_SIZE; ++i) {
        int32_t *row = work->covariance + ET_TRIANGLE(i);
        const int32_t negated = et_signed((uint32_t)0 - (uint32_t)work->column[i]);
        if (i >= end) {
            return;
        }
        ET_UNROLLED_ROWS for (j = 0; j <= i; ++j) {
            row[j] = et_signed((uint32_t)row[j] + (uint32_t)et_mul_high(negated, work->column[j]));
        }
    }
}

/* Column j of the factor, from the covariance's row j. */
ET_NOINLINE void et_factor_column(et_ukf_state *state, int j, et_divider divider)
{
    et_ukf_work *work = &state->work;
    const int32_t *row = work->covariance + ET_TRIANGLE(j);
    int i;
    ET_UNROLLED_ROWS for (i = 0; i < ET_SIZE; ++i) {
        const int32_t limit = i < ET_STATES ? ET_SPREAD_LIMIT : INT32_C(1) << 25;
        int32_t twice;
        if (i > j) {
            return;
        }
        work->column[i] = et_divide(row[i], divider);
        twice = work->column[i] >> (work->shift[i] - 1);
        state->spread[i][j] = et_clamp(twice - (twice >> 1), limit, &state->saturations);
    }
}

/* Use up the covariance to make its upper triangular factor, in the states' own units, in the
 * first columns of `spread`. Returns 0 if the covariance was not positive. */
static int et_factorise(et_ukf_state *state)
{
    int i, j;
    ET_KEEP_LOOP for (j = ET_SIZE - 1; j >= 0; --j) {
        const int32_t pivot = state->work.covariance[ET_TRIANGLE(j) + j];
        if (pivot <= 0) {
            return 0;
        }
        et_factor_column(state, j, et_divider_of(et_inverse_root((uint64_t)pivot << 32), 0));
        et_downdate(&state->work, j);
    }
    ET_UNROLLED_ROWS for (i = 1; i < ET_STATES; ++i) {
        ET_UNROLLED_ROWS for (j = 0; j < i; ++j) {
            state->spread[i][j] = 0;
        }
    }
    return 1;
}

#endif
