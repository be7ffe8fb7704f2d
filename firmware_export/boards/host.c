/* The host as a board: the line is standard input and output. */
#include <stdio.h>
#include <stdlib.h>

#include "et_harness.h"
#include "et_port.h"

uint32_t et_port_init(void)
{
    return 0;
}

uint16_t et_port_read(void)
{
    const int octet = getchar();
    if (octet == EOF) {
        exit(0);
    }
    return (uint16_t)octet;
}

void et_port_write(uint16_t octet)
{
    static uint16_t previous;
    putchar(octet);
    if (octet == 0 && previous != 0) { /* a frame has ended */
        fflush(stdout);
    }
    previous = octet;
}

uint32_t et_port_lap(void)
{
    return ET_PORT_NO_COUNT;
}

int main(void)
{
    et_serve();
    return 0;
}
