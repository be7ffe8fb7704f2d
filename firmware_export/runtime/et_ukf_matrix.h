/* The filter's linear algebra.
 *
 * Each row of the covariance has its own power of two, chosen afresh in every frame, so a state
 * keeps 27 bits of its variance however large or small that is:
 *     entry(i, j) = covariance(i, j) * 2^(shift[i] + shift[j] - 32), for j <= i.
 */
#ifndef ET_UKF_MATRIX_H
#define ET_UKF_MATRIX_H

#include "et_fixed.h"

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

ET_INLINE int64_t et_dot(const int32_t *a, const int32_t *b, int count)
{
    int64_t sum = 0;
    int k;
    for (k = 0; k < count; ++k) {
        sum += et_mul_wide(a[k], b[k]);
    }
    return sum;
}

/* The shift that brings a variance in [1, 2^61) into [2^59, 2^61). */
ET_INLINE int16_t et_row_shift(int64_t variance)
{
    return (int16_t)((et_leading_zeros_wide((uint64_t)variance) - 3) / 2);
}

ET_INLINE int32_t et_entry(int64_t covariance, int shifts)
{
    return et_signed((uint32_t)(((uint64_t)covariance << shifts) >> 32));
}

/* Rows first..end-1 of one column of the covariance, divided by a root, for which `shift` is that
 * column's. In a positive matrix the results are below 2^30.5. */
static void et_column(const int32_t *matrix, int column, int first, int end, et_root root,
                      int shift, int32_t *result)
{
    const int excess = root.exponent - shift;
    const int up = excess > 0 ? excess : 0;
    const int32_t mantissa = root.mantissa >> (up - excess);
    const int32_t *entry = matrix + ET_TRIANGLE(column) + first;
    int i;
    for (i = first; i < end; ++i) {
        const int32_t raised = et_signed((uint32_t)*entry << up);
        result[i] = et_signed((uint32_t)et_mul_high(raised, mantissa) * 8u);
        entry += i < column ? 1 : i + 1;
    }
}

/* matrix -= v v', in rows and columns first..end-1. It wraps only if the matrix was not positive,
 * which `et_factorise` then reports. */
static void et_downdate(int32_t *matrix, const int32_t *v, int first, int end)
{
    int32_t *row = matrix + ET_TRIANGLE(first);
    int i, j;
    for (i = first; i < end; ++i) {
        const int32_t negated = et_signed((uint32_t)0 - (uint32_t)v[i]);
        for (j = first; j <= i; ++j) {
            row[j] = et_signed((uint32_t)row[j] + (uint32_t)et_mul_high(negated, v[j]));
        }
        row += i + 1;
    }
}

/* The Cholesky factor of the covariance, which it uses up, into the first columns of `spread`,
 * in the states' own units. Returns 0 if the covariance was not positive. */
static int et_factorise(et_ukf_state *state)
{
    et_ukf_work *work = &state->work;
    int i, j;
    for (j = 0; j < ET_SIZE; ++j) {
        const int32_t pivot = work->covariance[ET_TRIANGLE(j) + j];
        if (pivot <= 0) {
            return 0;
        }
        et_column(work->covariance, j, j, ET_SIZE, et_inverse_root((uint64_t)pivot << 32), 0,
                  work->column);
        et_downdate(work->covariance, work->column, j + 1, ET_SIZE);
        for (i = ET_PARAMETERS; i < j; ++i) {
            state->spread[i][j] = 0;
        }
        for (i = j; i < ET_SIZE; ++i) {
            const uint32_t half = UINT32_C(1) << work->shift[i] >> 1;
            const int32_t rounded = et_signed((uint32_t)work->column[i] + half) >> work->shift[i];
            state->spread[i][j] = et_clamp(rounded, ET_SPREAD_LIMIT, &state->saturations);
        }
    }
    return 1;
}

#endif
