/* A tree model's inputs as integer keys, and keys as bins.
 *
 * A key is an int32_t that orders inputs as LightGBM's splits do, missing values included.
 */
#ifndef ET_TREES_H
#define ET_TREES_H

#include "et_fixed.h"
#include "et_hints.h"

/* Where a key puts missing values: below every threshold, or above. */
#define ET_PLAIN 0 /* NaN counts as 0 */
#define ET_NAN_LOW 1
#define ET_NAN_HIGH 2
#define ET_ZERO_LOW 3 /* 0 and NaN */
#define ET_ZERO_HIGH 4
#define ET_CATEGORY 5 /* the integer part; -1 where that is no category */

#define ET_FLOAT_ZERO INT32_C(0x0554AD2E) /* 1e-35f: LightGBM reads anything this small as 0 */
#define ET_FLOAT_ONE INT32_C(0x3F800000)
#define ET_FLOAT_2_31 INT32_C(0x4F000000)
#define ET_FLOAT_INFINITY INT32_C(0x7F800000)

/* The key of the IEEE 754 single with these bits. */
ET_INLINE int32_t et_key_float32(uint32_t bits, int rule)
{
    const int32_t size = (int32_t)(bits & UINT32_C(0x7FFFFFFF));
    const int32_t sign = -(int32_t)(bits >> 31);
    const int zero_is_missing = rule == ET_ZERO_LOW || rule == ET_ZERO_HIGH;
    if (rule == ET_CATEGORY) {
        if (size < ET_FLOAT_ONE) {
            return 0;
        }
        if (sign || size >= ET_FLOAT_2_31) {
            return -1;
        }
        return (int32_t)((bits << 8 | UINT32_C(0x80000000)) >> (158 - (size >> 23)));
    }
    if (size > ET_FLOAT_INFINITY || (zero_is_missing && size <= ET_FLOAT_ZERO)) {
        if (rule == ET_PLAIN) {
            return 0;
        }
        return rule == ET_NAN_LOW || rule == ET_ZERO_LOW ? INT32_MIN : INT32_MAX;
    }
    return (size ^ sign) - sign;
}

/* The key of an integer. Where 0 moves to one end, the integers between close the gap. */
ET_INLINE int32_t et_key_int32(int32_t x, int rule)
{
    if (rule == ET_ZERO_LOW) {
        return x == 0 ? INT32_MIN : x + (x < 0);
    }
    if (rule == ET_ZERO_HIGH) {
        return x == 0 ? INT32_MAX : x - (x > 0);
    }
    return x;
}

/* How many of `count` rising keys lie below `key`. */
static inline int32_t et_rank(const int32_t *keys, uint32_t count, int32_t key)
{
    const int32_t *first = keys;
    while (count) {
        const uint32_t half = count / 2u;
        if (first[half] < key) {
            first += count - half;
        }
        count = half;
    }
    return (int32_t)(first - keys);
}

/* The same without a loop, for a `count` of exactly `bits` bits, which is a constant. */
ET_INLINE int32_t et_rank_unrolled(const int32_t *keys, uint32_t count, int bits, int32_t key)
{
    const uint32_t half = UINT32_C(1) << (bits - 1);
    const int32_t *first = keys[half - 1u] < key ? keys + (count + 1u - half) : keys;
    int bit;
    ET_UNROLL
    for (bit = bits - 2; bit >= 0; --bit) {
        if (first[(UINT32_C(1) << bit) - 1u] < key) {
            first += UINT32_C(1) << bit;
        }
    }
    return (int32_t)(first - keys);
}

/* 1 + the place of `key` among `count` rising categories; 0 if it is none of them. */
static inline int32_t et_category_bin(const int32_t *keys, uint32_t count, int32_t key)
{
    const int32_t rank = et_rank(keys, count, key);
    return (uint32_t)rank < count && keys[rank] == key ? rank + 1 : 0;
}

/* Whether bit number `bin` of `set` is 1. */
ET_INLINE int et_in_set(const uint16_t *set, int32_t bin)
{
    return (int)((uint32_t)set[bin >> 4] >> (bin & 15) & 1u);
}

#endif
