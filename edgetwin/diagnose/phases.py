"""Three-phase waveforms: their columns, by name and unit, and their frequency."""

import re

import numpy as np

from edgetwin.classifier_model import Role, Samples
from edgetwin.recording import Recording
from edgetwin.units import parse_unit

NOMINAL_FREQUENCIES = (16.7, 50.0, 60.0, 400.0)  # Hz
FREQUENCY_TOLERANCE = 0.05  # a grid this near a nominal frequency counts as that

# In order of preference: phase voltages come before line voltages.
_PHASE_MARKS = (*map(tuple, ("abc", "123", "rst", "uvw", "ryb")), ("ab", "bc", "ca"))
_BASE_UNITS: dict[str, Role] = {"V": "voltage", "A": "current"}
_STEMS: dict[Role, str] = {
    "voltage": r"volt|(?<![a-z])[vu][a-z]{0,5}(?![a-z])",
    "current": r"curr|amp(?!l)|(?<![a-z])i[a-z]{0,5}(?![a-z])",
}


def find_phases(recording: Recording, role: Role) -> list[tuple[str, ...]]:
    """Each set of three columns that looks like a three-phase `role`, the likeliest first."""
    names = {name.casefold(): name for name in recording.names}
    found = []
    for marks in _PHASE_MARKS:
        for name in names:
            for place in re.finditer(marks[0], name):
                before, after = name[: place.start()], name[place.end() :]
                trio = [names.get(before + mark + after, "") for mark in marks]
                if all(trio) and _role(recording.units.get(trio[0]), before + after) == role:
                    found.append(tuple(trio))
    return sorted(found, key=lambda trio: bool(re.search(r"ref|set|cmd|\*", trio[0].casefold())))


def fundamental(phases: Samples, rate: float) -> float | None:
    """The frequency (Hz) at which three phases turn, negative for the order A, C, B.

    None if they are no steady rotating wave, or are too short to tell.
    """
    length = min(len(phases), max(round(rate / 4), 64))
    starts = np.linspace(0, len(phases) - length, min(8, len(phases) // length)).astype(int)
    vectors = phases[starts[:, None] + np.arange(length)] @ np.exp(2j * np.pi / 3 * np.arange(3))
    vectors -= vectors.mean(axis=1, keepdims=True)
    size = 1 << (6 * length).bit_length()
    power = (np.abs(np.fft.fft(vectors, size)) ** 2).sum(axis=0)
    peak = int(power.argmax())
    frequency = float(np.fft.fftfreq(size, 1 / rate)[peak])
    share = power[peak] / max(length * np.sum(np.abs(vectors) ** 2), 1e-300)
    return frequency if share > 0.2 and abs(frequency) * length / rate > 1.5 else None


def nearest(frequency: float, known: tuple[float, ...]) -> float | None:
    """The one of `known` that `frequency` counts as, if any."""
    close = [f for f in known if abs(frequency / f - 1) <= FREQUENCY_TOLERANCE]
    return close[0] if close else None


def _role(unit: str | None, stem: str) -> Role | None:
    if (parsed := parse_unit(unit or "")) and parsed[0] != "pu":
        return _BASE_UNITS.get(parsed[0])
    stem = stem.replace("phase", " ")
    matches = {role: m for role, pattern in _STEMS.items() if (m := re.search(pattern, stem))}
    # A whole word outranks an initial, and a short symbol a long one: "inv_v" is a voltage.
    return min(
        matches,
        key=lambda role: 0 if matches[role][0] in {"volt", "curr"} else len(matches[role][0]),
        default=None,
    )
