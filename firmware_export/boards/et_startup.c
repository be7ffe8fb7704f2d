/* From reset to the harness, on Cortex-M and RV32. The symbols come from the linker script. */
#include "et_harness.h"

extern uint32_t et_data_source[], et_data_start[], et_data_end[], et_bss_end[], et_stack_top[];

void et_reset(void);

__attribute__((used, noinline)) static void start(void)
{
    const uint32_t *source = et_data_source;
    volatile uint32_t *word = et_data_start; /* volatile: no call to memcpy or memset */

    while (word < et_data_end) {
        *word++ = *source++;
    }
    while (word < et_bss_end) {
        *word++ = 0;
    }
    et_serve();
}

#ifdef __riscv

__attribute__((naked, section(".vectors"))) void et_reset(void)
{
    __asm__("la sp, et_stack_top\n j start");
}

#else

#define VTOR (*(volatile uint32_t *)0xE000ED08u)
#define AIRCR (*(volatile uint32_t *)0xE000ED0Cu)
#define CPACR (*(volatile uint32_t *)0xE000ED88u)

/* `stacked` is what the core pushed: r0 to r3, r12, lr, pc, xPSR. */
__attribute__((used)) static void report_fault(const uint32_t *stacked)
{
    et_report_fault(stacked[6]);
    AIRCR = 0x05FA0004u; /* key and SYSRESETREQ */
    for (;;) {
    }
}

__attribute__((naked)) static void fault(void)
{
    __asm__("mov r0, sp\n bl report_fault");
}

/* No interrupt is enabled, and every configurable fault escalates to the hard fault. */
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void); /* reset, NMI, hard fault */
} vectors = {et_stack_top, {et_reset, fault, fault}};

void et_reset(void)
{
    __asm__ volatile("cpsid i"); /* a bootloader may have left interrupts on */
    VTOR = (uint32_t)(uintptr_t)&vectors;
#ifdef __ARM_FP
    CPACR |= 0xFu << 20; /* full access to the FPU */
#endif
    __asm__ volatile("dsb\n isb" ::: "memory");
    start();
}

#endif
