/* Hints to GCC and Clang. Other compilers do without them, and compute the same. */
#ifndef ET_HINTS_H
#define ET_HINTS_H

#if defined(__GNUC__)
#define ET_NOINLINE static __attribute__((noinline))
#define ET_WORD_ALIGNED __attribute__((aligned(4)))
#else
#define ET_NOINLINE static
#define ET_WORD_ALIGNED
#endif

/* Unroll the next loop wholly; it must have a constant count, of 16 at most. */
#if defined(__clang__)
#define ET_UNROLL _Pragma("clang loop unroll(full)")
#define ET_KEEP_LOOP _Pragma("clang loop unroll(disable)")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define ET_UNROLL _Pragma("GCC unroll 16")
#define ET_KEEP_LOOP
#else
#define ET_UNROLL
#define ET_KEEP_LOOP
#endif

#endif
