"""COMTRADE (IEEE C37.111) 1991, 1999 and 2013, in primary units.

The `comtrade` package reads the configuration. The samples are read here, as whole arrays in
float64, and held against the configuration so that a cut-off file is refused.
"""

import io
import re
from pathlib import Path
from typing import Any

import comtrade
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgetwin.arrays import Array
from edgetwin.errors import InputError
from edgetwin.records import limits
from edgetwin.records.cells import plain_text
from edgetwin.records.encoding import encoding_of
from edgetwin.records.headers import Header, split_units
from edgetwin.records.sheet import Sheet

SAMPLE_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
ASCII_MISSING = 99_999, 999_999  # of the revisions of 1999 and 1991; that of 2013 has a blank
NO_STAMP = 0xFFFF_FFFF
_DATE = re.compile(r"^\s*\d+/\d+/\d+\s*,\s*\d+:\d+:\d+(\.\d+)?")
_SECTION = re.compile(rb"---\s*file type:\s*(CFG|INF|HDR|DAT)[^\r\n]*?---[ \t]*\r?\n", re.I)


def partner(path: Path, suffix: str) -> Path | None:
    """The file beside `path` with the same stem and `suffix`, in any letter case."""
    exact = (path.with_suffix(spelling) for spelling in (suffix, suffix.upper()))
    if found := next((file for file in exact if file.is_file()), None):
        return found
    wanted = (path.stem + suffix).casefold()
    return next((file for file in path.parent.iterdir() if file.name.casefold() == wanted), None)


def read_comtrade(path: Path) -> Sheet:
    """A .cff file, or a .cfg file with its .dat."""
    settings, samples, source = _split(path)
    cfg = _configuration(settings, path)
    limits.check_shape(path, cfg.sample_rates[-1][1], cfg.analog_count + cfg.status_count)
    kind = cfg.ft.upper()
    if kind != "ASCII" and kind not in SAMPLE_TYPES:
        raise InputError(f"{path} names the data format {cfg.ft!r}, which COMTRADE does not have.")
    read = _ascii if kind == "ASCII" else _binary
    numbers, stamps, analog, status = read(samples, cfg, source)
    stated = cfg.sample_rates[-1][1]
    if max(len(numbers), numbers[-1:].sum()) < max(stated, 1):
        raise InputError(
            f"{source} is cut off: it holds {len(numbers):,} of the {stated:,} samples that its "
            "configuration states. Copy it from the recorder again."
        )
    columns: list[Any] = [_time(cfg, numbers, stamps, source)]
    columns += [
        _primary(raw, channel) for raw, channel in zip(analog, cfg.analog_channels, strict=True)
    ]
    skews = [channel.skew * 1e-6 for channel in cfg.analog_channels]
    digital = _with_labels([plain_text(c.name) for c in cfg.status_channels], status)
    names = [" ".join(plain_text(c.name).split()) for c in cfg.analog_channels]
    phases = ["", *(c.ph for c in cfg.analog_channels), *[""] * len(digital)]
    names = ["time", *names, *(name for name, _ in digital)]
    units = ("s", *(plain_text(c.uu) for c in cfg.analog_channels), *[""] * len(digital))
    return Sheet(
        pd.DataFrame(dict(enumerate(columns + [values for _, values in digital])), copy=False),
        Header(("time", *split_units(names, [phases]).names[1:]), units),
        locate=lambda row: f"sample {row + 1}",
        frequency=cfg.frequency or None,
        skews=dict(enumerate(np.subtract(skews, min(skews, default=0)).tolist(), 1)),
    )


def _split(path: Path) -> tuple[bytes, bytes, Path]:
    """The configuration, the samples, and the file that holds those."""
    if path.suffix.lower() == ".cff":
        pieces = _SECTION.split(path.read_bytes(), maxsplit=4)
        sections = dict(zip((name.upper() for name in pieces[1::2]), pieces[2::2], strict=True))
        if not {b"CFG", b"DAT"} <= sections.keys():
            raise InputError(f"{path} lacks its CFG or its DAT section. Is it cut off?")
        return sections[b"CFG"], sections[b"DAT"], path
    if (data := partner(path, ".dat")) is None:
        raise InputError(f"{path} has no {path.stem}.dat beside it. Copy both files of the record.")
    limits.check_bytes(data, data.stat().st_size)
    return path.read_bytes(), data.read_bytes(), data


def _configuration(content: bytes, path: Path) -> Any:
    text = content.decode(encoding_of(content) or "utf-8", "replace").replace("\x1a", "")
    lines = re.split(r"\r*\n|\r", text.strip())
    if not any(map(str.strip, lines[1::2])):  # double-spaced; a single blank line is an empty field
        lines = lines[::2]
    counts = re.findall(r"\d+", lines[1]) if len(lines) > 1 else []
    if not counts:
        raise InputError(f"{path} is not a COMTRADE configuration: line 2 counts no channels.")
    limits.check_shape(path, 1, max(map(int, counts)))
    # Recorders put commas in a station's name, invent revision years and write impossible
    # dates. None of these bears on the samples, but for the number of digits in the seconds.
    lines[0] = ",,1999"
    lines = [_DATE.sub(lambda at: f"1/1/2000,00:00:00{at[1] or '.0'}", line) for line in lines]
    cfg, stream = comtrade.Cfg(ignore_warnings=True), io.StringIO("\n".join(lines) + "\n")
    try:
        cfg.read(stream)
    except (ValueError, TypeError, IndexError) as error:
        line = lines[stream.getvalue().count("\n", 0, stream.tell()) - 1]
        raise InputError(f"{path} is damaged or cut off at {line[:60]!r}: {error}.") from error
    return cfg


_Samples = tuple[NDArray[np.int64], Array, list[Array], list[NDArray[np.uint8]]]


def _ascii(content: bytes, cfg: Any, source: Path) -> _Samples:
    width = 2 + cfg.analog_count + cfg.status_count
    content = content.rstrip(b"\x1a\0 \r\n")
    table = pd.read_csv(io.BytesIO(content), header=None, skipinitialspace=True, dtype=np.float64)
    if min(table.shape[1], content.rpartition(b"\n")[2].count(b",") + 1) < width:
        raise InputError(f"{source} is cut off: a row has fewer than the {width} values stated.")
    if table.iloc[:, width:].notna().any(axis=None):
        raise InputError(f"{source} has more than the {width} values a row that are stated.")
    analog = []
    for k, channel in enumerate(cfg.analog_channels, 2):
        marks = [mark for mark in ASCII_MISSING if mark >= channel.cmax]  # whatever year it states
        analog.append(np.where(table[k].isin(marks), np.nan, table[k]))
    status = [table[k].to_numpy() for k in range(2 + cfg.analog_count, width)]
    return table[0].fillna(0).to_numpy(np.int64), table[1].to_numpy(), analog, status


def _binary(content: bytes, cfg: Any, source: Path) -> _Samples:
    sample = np.dtype(SAMPLE_TYPES[cfg.ft.upper()])
    status_bytes = (cfg.status_count + 15) // 16 * 2
    row = np.dtype(
        [
            ("n", "<u4"),
            ("t", "<u4"),
            ("a", sample, (cfg.analog_count,)),
            ("s", "u1", (status_bytes,)),
        ]
    )
    rows = np.frombuffer(content, row, len(content) // row.itemsize)
    stated = cfg.sample_rates[-1][1]
    # Some recorders count from 0, and so hold one more row than stated; some pad with 0x1A.
    more = np.append(np.diff(rows["n"][max(stated - 1, 0) :]) == 1, False)
    rows = rows[: max(stated, 1) + int(more.argmin())]
    if len(rows) >= stated and content[rows.nbytes :].strip(b"\x1a\0\r\n "):
        raise InputError(f"{source} does not match its configuration: bytes are left over.")
    missing = np.iinfo(sample).min if sample.kind == "i" else np.finfo(sample).min
    with np.errstate(invalid="ignore"):  # a signalling NaN
        analog = [np.where(raw == missing, np.nan, raw.astype(np.float64)) for raw in rows["a"].T]
    status = np.unpackbits(rows["s"], axis=1, bitorder="little")[:, : cfg.status_count]
    stamps = np.where(rows["t"] == NO_STAMP, np.nan, rows["t"])
    return rows["n"].astype(np.int64), stamps, analog, list(status.T)


def _time(cfg: Any, numbers: NDArray[np.int64], stamps: Array, source: Path) -> Array:
    """From the sample rates where they are stated, as the standard directs; else the stamps."""
    rates, ends = np.array(cfg.sample_rates, dtype=float).T
    if cfg.timestamp_critical or not (rates > 0).all():
        if np.isnan(stamps).any():
            raise InputError(
                f"{source} has neither a sample rate nor a time stamp for each sample."
            )
        wraps = np.cumsum(np.diff(stamps, prepend=0) < -(2**31))  # of a 32-bit counter
        seconds: Array = (stamps + wraps * 2.0**32) * cfg.time_base * cfg.timemult
        return seconds
    steps = np.diff(numbers, prepend=numbers[0])  # a skipped number is a gap
    if (steps[1:] <= 0).any():
        numbers, steps = np.arange(1, len(numbers) + 1), np.minimum(np.arange(len(numbers)), 1)
    segment = np.minimum(np.searchsorted(ends, numbers), len(rates) - 1)
    return np.cumsum(steps) / rates[0] if len(rates) == 1 else np.cumsum(steps / rates[segment])


def _primary(raw: Array, channel: Any) -> Array:
    secondary = (
        channel.pors.strip().upper() == "S" and channel.primary > 0 and channel.secondary > 0
    )
    ratio = channel.primary / channel.secondary if secondary else 1.0
    values: Array = (channel.a * raw + channel.b) * ratio
    return values


def _with_labels(names: list[str], status: list[NDArray[np.uint8]]) -> list[tuple[str, Any]]:
    """Channels "column=value", of which one is set at a time, become that column of text."""
    groups: dict[str, list[int]] = {}
    for k, name in enumerate(names):
        groups.setdefault(name.partition("=")[0] if "=" in name else f"={k}", []).append(k)
    columns: list[tuple[str, Any]] = []
    for column, members in groups.items():
        bits = np.array([status[k] for k in members])
        if column.startswith("=") or (bits.sum(axis=0) != 1).any():
            columns += [(names[k], status[k]) for k in members]
        else:
            values = np.array([names[k].partition("=")[2] for k in members], dtype=object)
            columns.append((column, pd.Categorical(values[bits.argmax(axis=0)])))
    return columns
