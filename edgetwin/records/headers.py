"""The rows above a table's numbers: names, units, titles and an instrument's settings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from edgetwin.recording import plain_name
from edgetwin.records.cells import is_number, is_value
from edgetwin.records.timebase import is_time_name
from edgetwin.units import parse_unit

Row = Sequence[str]
_NAME_AND_UNIT = re.compile(r"(.*?)(\s*)[(\[]\s*([^()\[\]]{1,12}?)\s*[)\]]")
_UNIT_KEYS = ("vunit", "verticalunits", "yunitlabel")  # Yokogawa, Tektronix, LabVIEW
_SETTING = re.compile(r"([^=:]+)[=:]\s*(\S+?)\s*([a-zA-Zμ/]*)")


@dataclass(frozen=True)
class Header:
    """A name and a unit for each column; either may be empty. Names that are given are unique."""

    names: tuple[str, ...]
    units: tuple[str, ...]


def read_header(rows: Sequence[Row], columns: Sequence[int], width: int) -> Header:
    """The header in `rows`, for a table `width` wide whose data fills `columns`."""
    padded = [[*row, *[""] * width][:width] for row in rows if any(row)]
    keyed = {plain_name(row[0]): ["", *row[1:]] for row in padded if any(row[1:])}
    stated = next((keyed[key] for key in _UNIT_KEYS if key in keyed), [""] * width)
    if (at := _unit_row(padded, columns)) is not None and "tracename" not in keyed:
        padded, stated = padded[:at], [cell.strip("()[] ") for cell in padded[at]]
    wide = [row for row in padded if _could_name(row, columns)]
    if "tracename" in keyed:  # Yokogawa lists each property of the channels on a row of its own
        header = split_units(keyed["tracename"])
    elif wide:
        header = split_units(_name_row(wide), groups=[row for row in padded if row is not wide[-1]])
    else:
        return Header(("",) * width, ("",) * width)
    units = [own or unit for own, unit in zip(header.units, stated, strict=True)]
    return Header(header.names, tuple("" if is_number(u) or u == "-" else u for u in units))


def split_units(cells: Row, groups: Sequence[Row] = ()) -> Header:
    """Names without their "(unit)". Repeated ones are told apart by a row of `groups`."""
    names, units = map(list, zip(*(_name_and_unit(cell) for cell in cells), strict=True))
    clashing = _repeated(names)
    for k in clashing:
        if (
            len({cells[j] for j in clashing if names[j] == names[k]}) > 1
        ):  # V(a), V(b); P (kW), P (pu)
            return _unique(
                [cells[j] if j in clashing else n for j, n in enumerate(names)], units, groups
            )
    return _unique(names, units, groups)


def read_settings(rows: Sequence[Row]) -> dict[str, float]:
    """Numbers in seconds or Hz that stand beside, below or after a name, by `plain_name`."""
    settings = {}
    for r, row in enumerate(rows):
        for c, cell in enumerate(row):
            if not cell or is_value(cell):
                continue
            right = row[c + 1] if c + 1 < len(row) else ""
            below = rows[r + 1][c] if r + 1 < len(rows) and c < len(rows[r + 1]) else ""
            inside = _SETTING.fullmatch(cell)
            key, text, unit = (
                inside.groups() if inside else (cell, right if is_number(right) else below, "")
            )
            key, bracketed = _name_and_unit(key.strip("#%=: "))
            size = parse_unit(unit or bracketed) if unit or bracketed else ("", 1.0)
            if size and re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", text):
                settings[plain_name(key)] = float(text.replace(",", ".")) * size[1]
    return settings


def _could_name(row: Row, columns: Sequence[int]) -> bool:
    filled = [row[c] for c in columns if row[c]]
    is_setting = any(cell.endswith(("=", ":")) for cell in row[:2]) or (
        len(filled) == 1 and len(columns) > 1 and row[0]
    )
    return 2 * len(filled) >= len(columns) and not is_setting


def _name_row(wide: Sequence[Row]) -> Row:
    """The last row, unless it only describes the one above; that also fills its blank time."""
    if len(wide) < 2 or any(map(is_time_name, wide[-1])):
        return wide[-1]
    upper, lower = wide[-2:]
    if all(upper) and is_time_name(upper[0]) and not is_value(upper[-1]) and lower[0]:
        return upper
    return [low or (up if is_time_name(up) else "") for up, low in zip(upper, lower, strict=True)]


def _unit_row(rows: Sequence[Row], columns: Sequence[int]) -> int | None:
    """One of the last two rows, under a row of names. A row that names the time is no such row."""
    for at in range(len(rows) - 1, max(len(rows) - 3, 0), -1):
        if any(is_time_name(cell) and not parse_unit(cell) for cell in rows[at]):
            return None
        filled = [c for c in columns if rows[at][c]]
        units = [c for c in filled if _is_unit(rows[at][c])]
        timed = any(is_time_name(rows[at - 1][c]) for c in units)
        if (
            units
            and (timed or 3 * len(units) >= len(filled))
            and _could_name(rows[at - 1], columns)
        ):
            return at
    return None


def _is_unit(cell: str) -> bool:
    return bool(parse_unit(cell)) or cell[0] + cell[-1] in {"()", "[]", "--"}


def _name_and_unit(cell: str) -> tuple[str, str]:
    found = _NAME_AND_UNIT.fullmatch(cell)
    if (
        found
        and found[1]
        and (parse_unit(found[3]) or (found[2] and not re.search(r"[\d ]", found[3])))
    ):
        return found[1], found[3]
    name, _, unit = cell.rpartition(" / ")
    return (name, unit) if name and parse_unit(unit) else (cell, "")


def _repeated(names: Row) -> set[int]:
    counts = Counter(names)
    return {k for k, name in enumerate(names) if name and counts[name] > 1}


def _unique(names: list[str], units: Row, groups: Sequence[Row]) -> Header:
    best, clashing = names, _repeated(names)
    for row in reversed(groups if clashing else ()):
        group, longer = "", []
        for k, name in enumerate(names):
            group = row[k] or group  # a merged cell fills only its first column
            longer.append(f"{group} {name}" if k in clashing and group else name)
        if not any(is_number(row[k]) for k in clashing) and len(set(longer)) > len(set(best)):
            best = longer
    repeated = _repeated(best)
    return Header(
        tuple(f"{n} #{k}" if k in repeated else n for k, n in enumerate(best)), tuple(units)
    )
