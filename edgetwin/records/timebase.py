"""Find a recording's time, and bring it to seconds."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.recording import Column, Recording, plain_name
from edgetwin.records.cells import is_stamp
from edgetwin.units import parse_unit

_TIME_NAME = re.compile(
    r"(?:t|tout|time|timestamp|date[ _/]?time|zeit|temps|tiempo|seconds|(?:elapsed|sim)[ _]?time)"
    r"(?:[ _/]+(?:in )?(?P<unit>[mμun]?s|m?sec|(?:milli)?seconds|min))?|time[ _]stamp",
    re.I,
)
_STARTS = ("start", "t0", "x0", "xstart", "xorigin", "starttime", "hoffset")
_STEPS = (
    "hresolution",
    "increment",
    "tinc",
    "dt",
    "ts",
    "deltax",
    "xincrement",
    "sampleinterval",
    "sampletime",
)
_RATES = ("fs", "samplerate", "samplingrate", "samplingfrequency", "samplefrequency")
DAY = 86_400.0


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name.partition("(")[0].partition("[")[0].strip()))


def with_time(
    recording: Recording, time: Column | None, settings: Mapping[str, float]
) -> Recording:
    """`recording` with its time column in seconds: the one named, or the one that is found."""
    names = recording.names
    counter = next((n for n in names if recording.units.get(n, "").lower() == "sequence"), None)
    name = _find(recording) if time is None else recording.name(time)
    if name in (None, counter) and (step := _step(settings)):
        index = recording.numbers(counter) if counter else np.arange(len(recording))
        seconds = next((settings[key] for key in _STARTS if key in settings), 0.0) + index * step
        name = counter or "time"
        stated = [n for n in names if plain_name(n) in (*_STARTS, *_STEPS, "xvalue") or "=" in n]
        empty = [n for n in stated if recording.table[n].isna().all()]
        recording = replace(recording, table=recording.table.drop(columns=empty))
    elif name is None:
        return recording
    elif _holds_stamps(recording, name):
        recording, seconds = _from_stamps(recording, name)
    else:
        spelt = _TIME_NAME.fullmatch(name)
        if spelt and spelt["unit"] and name not in recording.units:
            recording = replace(recording, units={**recording.units, name: spelt["unit"]})
        seconds = recording.numbers(name, "s")
        if name not in recording.units:
            _refuse_serial_dates(recording, name, seconds)
            if seconds[0] > 1e11:  # too late for seconds since 1970: ms, μs or ns
                seconds = seconds / 1e3 ** round(np.log10(seconds[0] / 1.5e9) / 3)
    table = recording.table.copy(deep=False)
    table[name] = seconds
    return replace(recording, table=table, time_column=name, units={**recording.units, name: "s"})


def _refuse_serial_dates(recording: Recording, name: str, values: Array) -> None:
    """Excel counts days from 1900; these are the years 2000 to 2050, in steps under 90 s."""
    if 36_526 < values[0] < 54_789 and abs(values[-1] - values[0]) < 1e-3 * len(values):
        raise InputError(
            f"{recording.place(0)}: {values[0]:.12g} in column {name!r} could be seconds or a "
            f"spreadsheet's date. Name the column '{name} (s)' or '{name} (days)'."
        )


def _step(settings: Mapping[str, float]) -> float | None:
    steps = [settings[key] for key in _STEPS if key in settings]
    steps += [1 / settings[key] for key in _RATES if settings.get(key)]
    return next((step for step in steps if step > 0), None)


def _find(recording: Recording) -> str | None:
    names = recording.names
    named = [n for n in names if is_time_name(n) and (n != "T" or _rises(recording, n))]  # or heat
    stamped = [n for n in names if _holds_stamps(recording, n)]
    timed = [n for n in names if (parse_unit(recording.units.get(n, "")) or [""])[0] == "s"]
    clocks = [n for n in stamped if ":" in str(recording.table[n].iloc[0])]
    found = [*named, *(n for n in timed if _rises(recording, n)), *clocks]
    # A first column without a telling name is time if it rises by a steady fraction.
    if not found and len(names) > 1 and plain_name(names[0]) in {"0", "x", "x-axis", "xvalue"}:
        found = [names[0]] if _rises(recording, names[0], steadily=True) else []
    return found[0] if found else None


def _rises(recording: Recording, name: str, steadily: bool = False) -> bool:
    if _holds_stamps(recording, name):
        return True
    values = pd.to_numeric(recording.table[name].iloc[:1000].astype(object), errors="coerce")
    steps = np.diff(values.to_numpy(np.float64))
    steps = steps[np.isfinite(steps)]
    if not steps.size:
        return not steadily
    if not steadily:
        return bool(np.mean(steps > 0) >= 0.5 and np.mean(steps < 0) <= 0.25)
    step = np.median(steps)
    return bool(0 < step < 1 and steps.min() >= 0 and np.mean(abs(steps - step) < step / 10) > 0.8)


def _holds_stamps(recording: Recording, name: str) -> bool:
    cells = recording.table[name]
    if pd.api.types.is_numeric_dtype(cells):
        return False
    return cells.dtype.kind in "mM" or any(is_stamp(str(cell)) for cell in cells.iloc[:3])


def _from_stamps(recording: Recording, name: str) -> tuple[Recording, Array]:
    """Seconds from the first row. A separate column of dates is merged in and dropped."""
    cells = recording.table[name]
    if cells.dtype.kind in "mM":
        seconds = _elapsed(cells)
    else:
        texts = cells.astype("str").str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
        dates = [n for n in recording.names if n != name and _holds_stamps(recording, n)]
        dates = [n for n in dates if ":" not in str(recording.table[n].iloc[0])]
        if not re.match(r"\d+:", str(texts.iloc[0])):
            seconds = _from_dates(recording, name, texts)
        elif dates:
            seconds = _from_dates(
                recording, name, recording.table[dates[0]].astype("str") + " " + texts
            )
            recording = replace(recording, table=recording.table.drop(columns=dates[0]))
        else:
            seconds = _from_clock(texts)
    if (bad := np.flatnonzero(np.isnan(seconds))).size:
        row = int(np.argmax(cells.isna())) if cells.isna().any() else int(bad[0])
        raise InputError(
            f"{recording.place(row)}: {str(cells.iloc[row])!r} in column {name!r} is not a time "
            "like the others. Write them all as 2024-01-31 12:00:00.000."
        )
    return recording, seconds


def _elapsed(stamps: pd.Series) -> Array:
    seconds: Array = ((stamps - stamps.iloc[0]) / pd.Timedelta(seconds=1)).to_numpy(np.float64)
    return seconds


def _from_clock(texts: pd.Series) -> Array:
    """Times of day, which may pass midnight; or minutes and seconds, as Excel shortens them."""
    period = DAY if str(texts.iloc[0]).count(":") > 1 else 3600.0
    if texts.str.endswith("M").any():
        clock = pd.to_datetime("2000-01-01 " + texts, format="mixed", errors="coerce")
    else:
        clock = pd.to_timedelta(texts if period == DAY else "0:" + texts, errors="coerce")
    seconds = _elapsed(clock)
    return seconds + period * np.cumsum(np.diff(seconds, prepend=0.0) < -0.9 * period)


def _from_dates(recording: Recording, name: str, texts: pd.Series) -> Array:
    """Day first or month first, whichever reads every row; both, if they agree."""
    first = str(texts.iloc[0])
    if re.match(r"\d{4}-", first):
        return _elapsed(pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce"))
    # Whole seconds are often written without their fraction, so that is read apart.
    fraction = r"(:\d\d)(\.\d+)"
    fractions = texts.str.extract(fraction)[1].astype(float).fillna(0.0).to_numpy()
    whole = texts.str.replace(fraction, r"\1", regex=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that an order cannot be followed
        readings = [
            _elapsed(pd.to_datetime(whole, dayfirst=day_first, utc=True, errors="coerce"))
            for day_first in ([False] if re.match(r"\d{4}", first) else [True, False])
        ]
    readings.sort(
        key=lambda seconds: (np.isnan(seconds).sum(), np.nanmax(np.abs(seconds), initial=0))
    )
    # Where both orders read, the right one passes midnight without jumping a month.
    if not np.isnan(readings[-1]).any() and not np.array_equal(readings[0], readings[-1]):
        row = int(np.argmax(readings[0] != readings[-1]))
        if abs(readings[0][row] - readings[0][row - 1]) > DAY / 2:
            raise InputError(
                f"{recording.place(row)}: {texts.iloc[row]!r} in column {name!r} could be day "
                "first or month first. Write the dates as 2024-01-31."
            )
    seconds: Array = readings[0] + fractions - fractions[0]
    return seconds
