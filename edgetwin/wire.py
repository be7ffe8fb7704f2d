"""The protocol between desktop and harness. The harness's header is generated from this file.

A frame is COBS(code u8, sequence u16, body, CRC-32) between zero bytes; numbers are little-endian.
The device holds one batch of input rows and one of output rows. Only RUN steps a component, and a
repeat of the last sequence number is answered from that batch without stepping it again.
"""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

from cobs import cobs

VERSION = 1
CHUNK = 256  # most bytes of rows in a frame: 3 in 4 survive a line that damages 1 byte in 1,000
HASH_BYTES = 32
NO_COUNT = 0xFFFF_FFFF  # in place of ticks that could not be counted
STACK_OVERFLOW = 0xFFFF_FFFF  # in place of a stack depth


class Command(IntEnum):
    """Requests, with their bodies and those of their replies."""

    HELLO = (
        1  # -> version u8, own image u8, counter runs u8, clock Hz u32, build hash, model hashes
    )
    CHECKSUM = 2  # address u32, length u32 -> CRC-32 of that memory
    START = 3  # component u8; resets it
    WRITE = 4  # offset u32, input bytes
    RUN = 5  # rows u16, offset u32, the last input bytes -> the first output bytes
    READ = 6  # offset u32 -> output bytes; each row is followed by its ticks u32
    MEMORY = 7  # -> state bytes u32, deepest stack since the last MEMORY u32


class Status(IntEnum):
    """Replies."""

    OK = 0x80
    DAMAGED = 0x81  # the request failed its CRC; the sequence number means nothing
    REFUSED = 0x82  # the request is malformed or out of range
    NO_SESSION = 0x83  # no HELLO since the device last reset
    FAULT = 0x84  # -> address u32 at which a hard fault happened


@dataclass(frozen=True)
class Frame:
    """A request or a reply."""

    code: int
    sequence: int
    body: bytes = b""


def encode(frame: Frame) -> bytes:
    """The bytes on the line. The leading zero ends whatever noise came before."""
    content = struct.pack("<BH", frame.code, frame.sequence) + frame.body
    return b"\0%b\0" % cobs.encode(content + struct.pack("<I", zlib.crc32(content)))


def decode(encoded: bytes) -> Frame | None:
    """The frame between two zero bytes, or None if it is damaged."""
    try:
        content = cobs.decode(encoded)
    except cobs.DecodeError:
        return None
    if len(content) < 7 or struct.pack("<I", zlib.crc32(content[:-4])) != content[-4:]:
        return None
    return Frame(content[0], content[1] | content[2] << 8, content[3:-4])
