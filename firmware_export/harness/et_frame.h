/* Frames on the line: COBS(content, CRC-32) between zeros. Each octet is held in a uint16_t. */
#ifndef ET_FRAME_H
#define ET_FRAME_H

#include "et_wire.h"

/* Code, sequence number, the longest arguments, a chunk of rows and the CRC. */
#define ET_FRAME_MAX (3 + 6 + ET_CHUNK + 4)

/* One step of the reflected CRC-32, without its inversions at start and end. */
static inline uint32_t et_crc_step(uint32_t crc, uint16_t octet)
{
    return et_crc_table[(crc ^ octet) & 0xFFu] ^ (crc >> 8);
}

/* The little-endian number in `count` octets. */
static inline uint32_t et_get(const uint16_t *octets, uint16_t count)
{
    uint32_t value = 0;
    while (count--) {
        value = (value << 8) | octets[count];
    }
    return value;
}

/* Store `value` in `count` octets, little-endian, and return the place after them. */
static inline uint16_t *et_put(uint16_t *octets, uint32_t value, uint16_t count)
{
    while (count--) {
        *octets++ = (uint16_t)(value & 0xFFu);
        value >>= 8;
    }
    return octets;
}

/* Wait for a frame. Returns the length of its content, or 0 if it is damaged. */
uint16_t et_frame_receive(uint16_t frame[ET_FRAME_MAX]);

/* Send `length` octets of content; the CRC is appended in place. */
void et_frame_send(uint16_t frame[ET_FRAME_MAX], uint16_t length);

#endif
