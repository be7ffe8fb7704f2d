/* The dense layers' primitive for weights stored as bytes. Portable exports leave it out. */
#ifndef ET_DSP_BYTES_H
#define ET_DSP_BYTES_H

#include "et_dsp.h"

/* As et_accumulate_int16, for weights in the order a0 b0 a1 b1 c0 d0 c1 d1 a2 b2 a3 b3 ... */
ET_INLINE void et_accumulate_int8(et_sums *sums, const int16_t **inputs, const int8_t **weights)
{
#if ET_DSP
#define ET_TWO_NEURONS(first, second, pair, word)                   \
    "sxtb16 %[t], %[" word "]\n\t"                                  \
    "sxtb16 %[" word "], %[" word "], ror #8\n\t"                   \
    "smlad %[" first "], %[" pair "], %[t], %[" first "]\n\t"       \
    "smlad %[" second "], %[" pair "], %[" word "], %[" second "]\n\t"
    int32_t pair, u, v, t;
    __asm__("ldr %[p], [%[x]], #4\n\t"
            "ldrd %[u], %[v], [%[w]], #8\n\t"
            ET_TWO_NEURONS("a", "b", "p", "u")
            ET_TWO_NEURONS("c", "d", "p", "v")
            "ldr %[p], [%[x]], #4\n\t"
            "ldrd %[u], %[v], [%[w]], #8\n\t"
            ET_TWO_NEURONS("a", "b", "p", "u")
            ET_TWO_NEURONS("c", "d", "p", "v")
            : [a] "+r"(sums->a), [b] "+r"(sums->b), [c] "+r"(sums->c), [d] "+r"(sums->d),
              [x] "+r"(*inputs), [w] "+r"(*weights), [p] "=&r"(pair), [u] "=&r"(u),
              [v] "=&r"(v), [t] "=&r"(t)
            :
            : "memory");
#undef ET_TWO_NEURONS
#else
    const int16_t *x = *inputs;
    const int8_t *w = *weights;
    int k;
    ET_UNROLL
    for (k = 0; k < 2; ++k, x += 2, w += 8) {
        const int32_t x0 = x[0], x1 = x[1];
        sums->a += x0 * w[0] + x1 * w[2];
        sums->b += x0 * w[1] + x1 * w[3];
        sums->c += x0 * w[4] + x1 * w[6];
        sums->d += x0 * w[5] + x1 * w[7];
    }
    *inputs = x;
    *weights = w;
#endif
}

#endif
