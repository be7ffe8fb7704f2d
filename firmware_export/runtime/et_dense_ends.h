/* Between a caller's fixed-point values and the -1..1 that a network works in.
 * Each function adds to `*limited` if it has to limit its value.
 */
#ifndef ET_DENSE_ENDS_H
#define ET_DENSE_ENDS_H

#include "et_fixed.h"

typedef struct {
    int32_t low, high, middle, gain;
} et_entry;

typedef struct {
    int32_t middle, gain, shift;
} et_exit;

typedef struct {
    int32_t middle, gain;
} et_exit16;

/* x limited to its range, then centred and scaled to Q30. */
ET_INLINE int32_t et_to_unit(int32_t x, const et_entry *entry, uint32_t *limited)
{
    if (x < entry->low || x > entry->high) {
        x = x < entry->low ? entry->low : entry->high;
        ++*limited;
    }
    return (x - entry->middle) * entry->gain;
}

/* middle + x * gain / 2^shift */
ET_INLINE int32_t et_from_unit(int32_t x, const et_exit *end, uint32_t *limited)
{
    return et_saturate(end->middle + (et_mul_wide(x, end->gain) >> end->shift), limited);
}

/* middle + x * gain / 2^16, which always fits. An x at an end of its format has been limited. */
ET_INLINE int32_t et_from_unit16(int16_t x, const et_exit16 *end, uint32_t *limited)
{
    *limited += x == INT16_MIN || x == INT16_MAX;
    return end->middle + et_mul_high(x * INT32_C(65536), end->gain);
}

#endif
