/* NUCLEO-H743ZI: 400 MHz from the internal oscillator, which every revision of the chip allows;
 * USART3 on PD8 and PD9 goes to the ST-LINK. RAM is the DTCM, which needs no clock or cache. */
#define USART 0x40004800u
#include "stm32_usart.h"

#define RCC_CR 0x58024400u
#define RCC_CFGR 0x58024410u
#define RCC_D1CFGR 0x58024418u
#define RCC_D2CFGR 0x5802441Cu
#define RCC_D3CFGR 0x58024420u
#define RCC_PLLCKSELR 0x58024428u
#define RCC_PLLCFGR 0x5802442Cu
#define RCC_PLL1DIVR 0x58024430u
#define RCC_D2CCIP2R 0x58024454u
#define RCC_AHB4ENR 0x580244E0u
#define RCC_APB1LENR 0x580244E8u
#define PWR_CSR1 0x58024804u
#define PWR_CR3 0x5802480Cu
#define PWR_D3CR 0x58024818u
#define FLASH_ACR 0x52002000u
#define GPIOD 0x58020C00u
#define SCB_CCR 0xE000ED14u
#define SCB_ICIALLU 0xE000EF50u
#define HSI_HZ 64000000u

/* Returns the core's clock, which stays at the oscillator's if the regulator or the PLL fails. */
static uint32_t start_clocks(void)
{
    set_bits(RCC_CR, 1u, 1u); /* a bootloader may have left another source running */
    set_bits(RCC_CFGR, 7u, 0);
    (void)becomes(RCC_CFGR, 7u << 3, 0);
    set_bits(RCC_CR, 1u << 24, 0);
    (void)becomes(RCC_CR, 1u << 25, 0);
    set_bits(RCC_CR, 3u << 3, 0); /* HSI undivided, which a running PLL would prevent */

    set_bits(PWR_CR3, 7u, 2u); /* the LDO, as the board is wired; written once per power-up */
    (void)becomes(PWR_CSR1, 1u << 13, 1u << 13);
    set_bits(PWR_D3CR, 3u << 14, 3u << 14); /* voltage scale 1 */
    if (!becomes(PWR_D3CR, 1u << 13, 1u << 13)) {
        return HSI_HZ;
    }
    set_bits(RCC_PLLCKSELR, 0x3F3u, 8u << 4);                /* HSI / 8 */
    set_bits(RCC_PLLCFGR, 1u << 16 | 15u, 1u << 16 | 3u << 2); /* output P; 8 to 16 MHz in */
    set_bits(RCC_PLL1DIVR, 0xFFFFu, 1u << 9 | 99u);          /* * 100 / 2 */
    set_bits(RCC_CR, 1u << 24, 1u << 24);
    if (!becomes(RCC_CR, 1u << 25, 1u << 25)) {
        return HSI_HZ;
    }
    set_bits(RCC_D1CFGR, 0xF7Fu, 4u << 4 | 8u); /* AHB / 2, and every APB half of that */
    set_bits(RCC_D2CFGR, 0x770u, 4u << 8 | 4u << 4);
    set_bits(RCC_D3CFGR, 0x70u, 4u << 4);
    set_bits(FLASH_ACR, 0x3Fu, 2u << 4 | 2u); /* for a 200 MHz bus */
    set_bits(RCC_CFGR, 7u, 3u);
    return becomes(RCC_CFGR, 7u << 3, 3u << 3) ? 400000000u : HSI_HZ;
}

uint32_t et_port_init(void)
{
    const uint32_t clock_hz = start_clocks();

    REG(SCB_ICIALLU) = 0; /* invalidate the instruction cache, then enable it */
    __asm__ volatile("dsb\n isb" ::: "memory");
    set_bits(SCB_CCR, 1u << 17, 1u << 17);
    __asm__ volatile("dsb\n isb" ::: "memory");

    set_bits(RCC_D2CCIP2R, 7u, 3u);             /* USART3 on the oscillator */
    set_bits(RCC_AHB4ENR, 1u << 3, 1u << 3);    /* GPIOD */
    set_bits(RCC_APB1LENR, 1u << 18, 1u << 18); /* USART3 */
    alternate_pin(GPIOD, 8, 7);
    alternate_pin(GPIOD, 9, 7);
    start_usart(HSI_HZ);
    et_systick_start();
    return clock_hz;
}
