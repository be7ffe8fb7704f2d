/* Checks that need edgetwin's own linker script: the flash's CRC and the stack's depth. */
#ifndef ET_MEMORY_H
#define ET_MEMORY_H

#include "et_frame.h"

#ifdef ET_OWN_IMAGE

#define ET_KNOWS_MEMORY 1
#define ET_PAINT 0xA5C3E1F7UL

extern const unsigned char et_image_start[], et_image_end[];
extern uint32_t et_stack_limit[];

static inline __attribute__((always_inline)) uintptr_t et_stack_pointer(void)
{
    uintptr_t pointer;
#ifdef __riscv
    __asm__ volatile("mv %0, sp" : "=r"(pointer));
#else
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
#endif
    return pointer;
}

/* The CRC-32 of what the flash holds now. Returns 0 for a range outside the image. */
static inline int et_checksum(uint32_t address, uint32_t length, uint32_t *result)
{
    const volatile unsigned char *octet = (const volatile unsigned char *)(uintptr_t)address;
    const uintptr_t end = (uintptr_t)et_image_end;
    uint32_t crc = 0xFFFFFFFFUL;

    if (address < (uintptr_t)et_image_start || address > end || length > end - address) {
        return 0;
    }
    while (length--) {
        crc = et_crc_step(crc, *octet++);
    }
    *result = ~crc;
    return 1;
}

/* Bytes used below `top` since the stack was last painted; then paints it again. */
static inline uint32_t et_stack_depth(uintptr_t top)
{
    volatile uint32_t *word = et_stack_limit;
    uint32_t depth;

    while ((uintptr_t)word < top && *word == ET_PAINT) {
        word++;
    }
    depth = word == et_stack_limit ? ET_STACK_OVERFLOW : (uint32_t)(top - (uintptr_t)word);
    for (word = et_stack_limit; (uintptr_t)word < et_stack_pointer(); word++) {
        *word = ET_PAINT;
    }
    return depth;
}

#else

#define ET_KNOWS_MEMORY 0
#define et_stack_pointer() 0u
#define et_checksum(address, length, result) 0
#define et_stack_depth(top) ((void)(top), 0u)

#endif
#endif
