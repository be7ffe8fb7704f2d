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

/* For a function that is mostly branches, which optimisers otherwise copy many times over. */
#if defined(__clang__)
#define ET_COMPACT ET_NOINLINE __attribute__((minsize))
#elif defined(__GNUC__)
#define ET_COMPACT ET_NOINLINE __attribute__((optimize("Os", "no-thread-jumps")))
#else
#define ET_COMPACT ET_NOINLINE
#endif

/* Before a loop: unroll it wholly (its count is a constant), or leave it as it is. */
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
