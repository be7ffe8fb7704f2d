#include "et_frame.h"

#include "et_port.h"

const uint32_t et_crc_table[256] = ET_CRC_TABLE;

static uint32_t crc_of(const uint16_t *octets, uint16_t length)
{
    uint32_t crc = 0xFFFFFFFFUL;
    while (length--) {
        crc = et_crc_step(crc, *octets++);
    }
    return ~crc;
}

uint16_t et_frame_receive(uint16_t frame[ET_FRAME_MAX])
{
    uint16_t length = 0, overflowed = 0, octet, group, left;

    /* A COBS group is its size, then size - 1 octets, then an implied zero unless it is full. */
    do {
        group = et_port_read();
    } while (group == 0);
    left = group;
    while ((octet = et_port_read()) != 0) {
        if (--left == 0) {
            const int was_full = group == 0xFF;
            group = left = octet;
            if (was_full) {
                continue;
            }
            octet = 0;
        }
        if (length < ET_FRAME_MAX) {
            frame[length++] = octet;
        } else {
            overflowed = 1;
        }
    }
    if (overflowed || left != 1 || length < 7) {
        return 0;
    }
    length = (uint16_t)(length - 4);
    return crc_of(frame, length) == et_get(frame + length, 4) ? length : 0;
}

void et_frame_send(uint16_t frame[ET_FRAME_MAX], uint16_t length)
{
    const uint16_t *const end = et_put(frame + length, crc_of(frame, length), 4);
    const uint16_t *next = frame;

    et_port_write(0);
    for (;;) {
        uint16_t run = 0, i;
        while (run < 254 && next + run < end && next[run] != 0) {
            run++;
        }
        et_port_write((uint16_t)(run + 1));
        for (i = 0; i < run; i++) {
            et_port_write(*next++);
        }
        if (next == end) {
            break;
        }
        next += run < 254; /* past the zero that the group implies */
    }
    et_port_write(0);
}
