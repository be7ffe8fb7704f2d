"""The units that recordings state, and conversion between them."""

import math
import re

from edgetwin.arrays import Array
from edgetwin.errors import InputError

_PREFIXES = {1e6: "M", 1e3: "k", 1.0: "", 1e-3: "m", 1e-6: "μ", 1e-9: "n"}
_NO_UNIT = {"", "-", "none", "value", "n/a", "utc"}  # what files put in a unit's place
# spelling -> (base unit, size in that unit)
_UNITS: dict[str, tuple[str, float]] = {
    **{
        prefix + base.lower(): (base, size)
        for base in ("V", "A", "W", "VA", "var", "Hz", "s")
        for prefix, size in {"": 1, "k": 1e3, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}.items()
    },
    **dict.fromkeys(("volt", "volts"), ("V", 1.0)),
    **dict.fromkeys(("amp", "amps", "ampere", "amperes"), ("A", 1.0)),
    **dict.fromkeys(("sec", "secs", "second", "seconds"), ("s", 1.0)),
    **dict.fromkeys(("msec", "millisecond", "milliseconds"), ("s", 1e-3)),
    **dict.fromkeys(("usec", "μsec", "microsecond", "microseconds"), ("s", 1e-6)),
    **dict.fromkeys(("nsec", "nanosecond", "nanoseconds"), ("s", 1e-9)),
    **dict.fromkeys(("min", "minutes"), ("s", 60.0)),
    **dict.fromkeys(("h", "hour", "hours"), ("s", 3600.0)),
    **dict.fromkeys(("watt", "watts"), ("W", 1.0)),
    "hertz": ("Hz", 1.0),
    **dict.fromkeys(("day", "days"), ("s", 86_400.0)),
    **dict.fromkeys(("rad", "radian", "radians"), ("rad", 1.0)),
    **dict.fromkeys(("deg", "degree", "degrees", "°"), ("rad", math.pi / 180)),
    **dict.fromkeys(("pu", "p.u.", "p.u"), ("pu", 1.0)),
    "%": ("pu", 0.01),
    **dict.fromkeys(("rad/s", "rad/sec"), ("rad/s", 1.0)),
    "deg/s": ("rad/s", math.pi / 180),
}


def parse_unit(text: str) -> tuple[str, float] | None:
    """The base unit that `text` measures in and its size in that unit; None if unknown."""
    text = text.strip()
    found = _UNITS.get(re.sub(r"(?<=[va]) ?(pk|peak|rms|ac|dc)$", "", text.casefold()))
    if found and found[1] == 1e-3 and text[0] == "M" and found[0] in {"V", "W", "VA", "var", "Hz"}:
        return found[0], 1e6
    return found


def symbol(text: str) -> str:
    """The usual spelling of a unit: "kV" for "KV", "V" for "Volt"; else `text` itself."""
    if (found := parse_unit(text)) is None:
        return text
    base, size = found
    if base == "rad" and size != 1:
        return "deg"
    return _PREFIXES[size] + base if size in _PREFIXES else text


def convert(values: Array, stated: str, wanted: str, what: str) -> Array:
    """`values`, in the `stated` unit, in the `wanted` one."""
    source, target = parse_unit(stated), parse_unit(wanted)
    spellings = {stated.casefold(), wanted.casefold()}
    if spellings & _NO_UNIT or (source == target and (source or len(spellings) == 1)):
        return values
    if source is None or target is None or source[0] != target[0]:
        raise InputError(
            f"{what} is in {stated}, where {wanted} is needed. Check the column; if it is right, "
            f"convert it and state {wanted} as its unit."
        )
    return values * (source[1] / target[1])
