/* What the STM32 ports share: register access, pins, and waiting with a limit. */
#ifndef STM32_H
#define STM32_H

#include "et_systick.h"
#include "et_wire.h"

#define REG(address) (*(volatile uint32_t *)(address))

/* The divisor for ET_BAUD at 16 samples a bit, rounded to nearest. */
#define BAUD_DIVISOR(uart_hz) ((uint32_t)(((uart_hz) + ET_BAUD / 2) / ET_BAUD))

/* Replace the bits of `mask`. Reading back lets a clock that was just enabled reach its block. */
static inline void set_bits(uint32_t address, uint32_t mask, uint32_t value)
{
    REG(address) = (REG(address) & ~mask) | value;
    (void)REG(address);
}

/* Whether the bits of `mask` come to read `value` within some tens of milliseconds. */
static inline int becomes(uint32_t address, uint32_t mask, uint32_t value)
{
    uint32_t tries;
    for (tries = 0; tries < 200000u; tries++) {
        if ((REG(address) & mask) == value) {
            return 1;
        }
    }
    return 0;
}

/* Give a pin to a peripheral, with a pull-up so that an open line reads idle. */
static inline void alternate_pin(uint32_t gpio, uint32_t pin, uint32_t function)
{
    set_bits(gpio + 0x20u + 4u * (pin / 8u), 15u << 4u * (pin % 8u), function << 4u * (pin % 8u));
    set_bits(gpio + 0x0Cu, 3u << 2u * pin, 1u << 2u * pin); /* PUPDR */
    set_bits(gpio + 0x00u, 3u << 2u * pin, 2u << 2u * pin); /* MODER */
}

uint32_t et_port_lap(void)
{
    return et_systick_lap();
}

#endif
