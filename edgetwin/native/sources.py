"""The C sources and templates that ship in the package."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

ROOT = Path(str(files("edgetwin.firmware_export")))


def runtime(*names: str) -> dict[str, str]:
    """Files of the fixed runtime, by name."""
    return {name: (ROOT / "runtime" / name).read_text("utf-8") for name in names}


def render(template: str, /, **values: object) -> str:
    """Fill a template. Users' text must pass through the filter `c_string`, even in a comment."""
    return _environment().get_template(template).render(**values)


def c_string(text: str) -> str:
    """`text` as an ASCII string literal that cannot end a comment or form a trigraph."""
    plain = {code for code in range(32, 127) if chr(code) not in '"\\?*'}
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'


def c_values(values: Iterable[object], per_line: int = 12) -> str:
    """The body of an array's initialiser, indented and wrapped."""
    cells = ["(-2147483647 - 1)" if cell == "-2147483648" else cell for cell in map(str, values)]
    lines = (", ".join(cells[i : i + per_line]) for i in range(0, len(cells), per_line))
    return "    " + ",\n    ".join(lines)


def c_row(row: object) -> str:
    """A structure's initialiser, from a list of integers and of such lists."""
    return str(row).replace("[", "{").replace("]", "}")


def c_rows(rows: Iterable[object], per_line: int = 1) -> str:
    """The body of the initialiser of an array of structures."""
    return c_values(map(c_row, rows), per_line)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(ROOT / "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c_string=c_string, c_values=c_values, c_rows=c_rows)
    return environment
