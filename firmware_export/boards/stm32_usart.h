/* The USART of the G4 and H7 families, at the address USART. */
#ifndef STM32_USART_H
#define STM32_USART_H

#include "stm32.h"

#define USART_ISR REG(USART + 0x1Cu)

static inline void start_usart(uint32_t uart_hz)
{
    REG(USART + 0x00u) = 0;                     /* CR1: the next two need it disabled */
    REG(USART + 0x08u) = 1u << 12;              /* CR3: OVRDIS, so an overrun cannot stall it */
    REG(USART + 0x0Cu) = BAUD_DIVISOR(uart_hz); /* BRR */
    REG(USART + 0x00u) = 1u << 3 | 1u << 2 | 1u; /* CR1: TE, RE, UE */
}

uint16_t et_port_read(void)
{
    while (!(USART_ISR & 1u << 5)) { /* RXNE */
    }
    return (uint16_t)(REG(USART + 0x24u) & 0xFFu);
}

void et_port_write(uint16_t octet)
{
    while (!(USART_ISR & 1u << 7)) { /* TXE */
    }
    REG(USART + 0x28u) = octet;
}

#endif
