/* A cycle counter for any Cortex-M port. SysTick needs no debugger, unlike the DWT's counter,
 * which a probe's reset can leave stopped. It counts up to 2^24 cycles a lap. */
#ifndef ET_SYSTICK_H
#define ET_SYSTICK_H

#include "et_port.h"

#define ET_SYST_CSR (*(volatile uint32_t *)0xE000E010u)
#define ET_SYST_RVR (*(volatile uint32_t *)0xE000E014u)
#define ET_SYST_CVR (*(volatile uint32_t *)0xE000E018u)

static inline void et_systick_start(void)
{
    ET_SYST_RVR = 0xFFFFFFu;
    ET_SYST_CVR = 0;
    ET_SYST_CSR = 5; /* the processor's clock, enabled, no interrupt */
}

static inline uint32_t et_systick_lap(void)
{
    const uint32_t elapsed = (0u - ET_SYST_CVR) & 0xFFFFFFu;
    const uint32_t wrapped = ET_SYST_CSR & (1u << 16);
    ET_SYST_CVR = 0; /* restarts the count and clears the flag */
    return wrapped ? ET_PORT_NO_COUNT : elapsed;
}

#endif
