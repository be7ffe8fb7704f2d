"""One self-contained HTML page: a verdict, then sections of tables and plots."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from edgetwin.folder import writing_file
from edgetwin.report.tables import Table


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    plots: Sequence[Path] = ()  # PNG files, embedded


@dataclass(frozen=True)
class Page:
    title: str
    passed: bool
    verdict: str
    sections: Sequence[Section]


def write_page(page: Page, path: Path) -> None:
    """Every value is escaped, and the page may load and run nothing."""
    environment = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
    template = environment.from_string((files(__package__) / "page.j2").read_text("utf-8"))
    text = template.render(page=page, encoded=lambda plot: b64encode(plot.read_bytes()).decode())
    with writing_file(path) as staging:
        staging.write_text(text, "utf-8", errors="replace")
