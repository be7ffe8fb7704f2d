/* The built-in emulator's two registers; emulator_glue.c is their other side. */
#include "et_port.h"

#define UART (*(volatile uint32_t *)0x40000000u) /* reads above 255 when nothing is waiting */
#define LAP (*(volatile uint32_t *)0x40000004u)  /* instructions since it was last read */

uint32_t et_port_init(void)
{
    return 0;
}

uint16_t et_port_read(void)
{
    uint32_t octet;
    while ((octet = UART) > 0xFFu) {
        __asm__ volatile("wfi"); /* hands control back to the desktop */
    }
    return (uint16_t)octet;
}

void et_port_write(uint16_t octet)
{
    UART = octet;
}

uint32_t et_port_lap(void)
{
    return LAP;
}
