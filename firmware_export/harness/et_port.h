/* What a board gives the harness: four functions. */
#ifndef ET_PORT_H
#define ET_PORT_H

#include <stdint.h>

#define ET_PORT_NO_COUNT 0xFFFFFFFFUL

/* Start the clocks, the UART (8N1) and the counter. Returns the core's clock in Hz; 0 if unknown. */
uint32_t et_port_init(void);

/* Wait for an octet from the UART. */
uint16_t et_port_read(void);

/* Send an octet. */
void et_port_write(uint16_t octet);

/* Cycles since the previous call; ET_PORT_NO_COUNT if they overflowed or cannot be counted. */
uint32_t et_port_lap(void);

#endif
