/* NUCLEO-F429ZI: 168 MHz from the internal oscillator; USART3 on PD8 and PD9 goes to the ST-LINK. */
#include "stm32.h"

#define RCC_CR 0x40023800u
#define RCC_PLLCFGR 0x40023804u
#define RCC_CFGR 0x40023808u
#define RCC_AHB1ENR 0x40023830u
#define RCC_APB1ENR 0x40023840u
#define FLASH_ACR 0x40023C00u
#define GPIOD 0x40020C00u
#define USART_SR 0x40004800u
#define USART_DR 0x40004804u
#define USART_BRR 0x40004808u
#define USART_CR1 0x4000480Cu

/* Returns the core's clock, which stays at the oscillator's 16 MHz if the PLL does not lock. */
static uint32_t start_clocks(void)
{
    set_bits(RCC_CR, 1u, 1u); /* a bootloader may have left another source running */
    set_bits(RCC_CFGR, 3u, 0);
    (void)becomes(RCC_CFGR, 3u << 2, 0);
    set_bits(RCC_CR, 1u << 24, 0);
    (void)becomes(RCC_CR, 1u << 25, 0);

    set_bits(RCC_CFGR, 0xFCF0u, 0); /* no bus divided */
    set_bits(RCC_PLLCFGR, 0x0F437FFFu, 8u | 168u << 6 | 7u << 24); /* HSI / 8 * 168 / 2 */
    set_bits(RCC_CR, 1u << 24, 1u << 24);
    set_bits(FLASH_ACR, 0x70Fu, 7u << 8 | 5u); /* prefetch and both caches; 5 wait states */
    if (!becomes(RCC_CR, 1u << 25, 1u << 25)) {
        return 16000000u;
    }
    set_bits(RCC_CFGR, 0xFC00u, 5u << 10 | 4u << 13); /* APB1 / 4, APB2 / 2 */
    set_bits(RCC_CFGR, 3u, 2u);
    (void)becomes(RCC_CFGR, 3u << 2, 2u << 2);
    return 168000000u;
}

uint32_t et_port_init(void)
{
    const uint32_t clock_hz = start_clocks();

    set_bits(RCC_AHB1ENR, 1u << 3, 1u << 3);   /* GPIOD */
    set_bits(RCC_APB1ENR, 1u << 18, 1u << 18); /* USART3 */
    alternate_pin(GPIOD, 8, 7);
    alternate_pin(GPIOD, 9, 7);
    REG(USART_BRR) = BAUD_DIVISOR(clock_hz > 16000000u ? clock_hz / 4 : clock_hz);
    REG(USART_CR1) = 1u << 13 | 1u << 3 | 1u << 2; /* UE, TE, RE */
    et_systick_start();
    return clock_hz;
}

uint16_t et_port_read(void)
{
    while (!(REG(USART_SR) & 1u << 5)) { /* RXNE; this read and the next also clear an overrun */
    }
    return (uint16_t)(REG(USART_DR) & 0xFFu);
}

void et_port_write(uint16_t octet)
{
    while (!(REG(USART_SR) & 1u << 7)) { /* TXE */
    }
    REG(USART_DR) = octet;
}
