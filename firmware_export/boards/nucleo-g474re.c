/* NUCLEO-G474RE: 150 MHz from the internal oscillator, the most without the regulator's boost
 * mode; USART2 on PA2 and PA3 goes to the ST-LINK. */
#define USART 0x40004400u
#include "stm32_usart.h"

#define RCC_CR 0x40021000u
#define RCC_CFGR 0x40021008u
#define RCC_PLLCFGR 0x4002100Cu
#define RCC_AHB2ENR 0x4002104Cu
#define RCC_APB1ENR1 0x40021058u
#define RCC_CCIPR 0x40021088u
#define FLASH_ACR 0x40022000u
#define GPIOA 0x48000000u

/* Returns the core's clock, which stays at the oscillator's 16 MHz if the PLL does not lock. */
static uint32_t start_clocks(void)
{
    volatile uint32_t turns;
    int switched;

    set_bits(RCC_CR, 1u << 8, 1u << 8); /* a bootloader may have left another source running */
    set_bits(RCC_CFGR, 0x3FF3u, 1u);    /* HSI16; no bus divided */
    (void)becomes(RCC_CFGR, 3u << 2, 1u << 2);
    set_bits(RCC_CR, 1u << 24, 0);
    (void)becomes(RCC_CR, 1u << 25, 0);

    REG(RCC_PLLCFGR) = 2u | 3u << 4 | 75u << 8 | 1u << 24; /* HSI16 / 4 * 75 / 2, on output R */
    set_bits(RCC_CR, 1u << 24, 1u << 24);
    set_bits(FLASH_ACR, 0x70Fu, 7u << 8 | 4u); /* prefetch and both caches; 4 wait states */
    if (!becomes(RCC_CR, 1u << 25, 1u << 25)) {
        return 16000000u;
    }
    /* A jump past 80 MHz must rest for a microsecond at half speed. */
    set_bits(RCC_CFGR, 15u << 4, 8u << 4);
    set_bits(RCC_CFGR, 3u, 3u);
    switched = becomes(RCC_CFGR, 3u << 2, 3u << 2);
    for (turns = 0; turns < 100; turns = turns + 1) {
    }
    set_bits(RCC_CFGR, 15u << 4, 0);
    return switched ? 150000000u : 16000000u;
}

uint32_t et_port_init(void)
{
    const uint32_t clock_hz = start_clocks();

    set_bits(RCC_CCIPR, 3u << 2, 0);            /* USART2 on the bus's clock */
    set_bits(RCC_AHB2ENR, 1u, 1u);              /* GPIOA */
    set_bits(RCC_APB1ENR1, 1u << 17, 1u << 17); /* USART2 */
    alternate_pin(GPIOA, 2, 7);
    alternate_pin(GPIOA, 3, 7);
    start_usart(clock_hz);
    et_systick_start();
    return clock_hz;
}
