/* Streaming features of a plain column: what its last eight or so rows were like.
 *
 * Each takes three int32_t of memory that start at zero, and answers in eighths of a count.
 */
#ifndef ET_FEATURES_TABLE_H
#define ET_FEATURES_TABLE_H

#include "et_fixed.h"

#define ET_MAX_COUNT (INT32_C(1) << 21)

ET_INLINE int32_t et_count(int32_t x)
{
    return x > ET_MAX_COUNT ? ET_MAX_COUNT : x < -ET_MAX_COUNT ? -ET_MAX_COUNT : x;
}

/* The running mean of x. */
ET_INLINE int32_t et_running_mean(int32_t *memory, int32_t x)
{
    x = et_count(x);
    memory[1] = memory[0] ? memory[1] + x - ((memory[1] + 4) >> 3) : 8 * x;
    memory[0] = 1;
    return memory[1];
}

/* The running mean of how far x moves from one row to the next. */
ET_INLINE int32_t et_running_wobble(int32_t *memory, int32_t x)
{
    const int32_t moved = memory[0] ? et_count((int32_t)et_abs(et_count(x) - memory[2])) : 0;
    memory[2] = et_count(x);
    return et_running_mean(memory, moved);
}

#endif
