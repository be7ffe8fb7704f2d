"""Figures in one style, drawn without a display and without pyplot's global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgetwin.arrays import Array
from edgetwin.folder import writing_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def figure(path: Path, width: float = 9, height: float = 5) -> Iterator["Figure"]:
    """Yield a figure of that size in inches, then save it as the PNG file `path`."""
    import matplotlib
    from matplotlib.figure import Figure

    style = matplotlib.RcParams(
        {
            "axes.grid": True,
            "axes.spines.right": False,
            "axes.spines.top": False,
            "font.size": 9,
            "grid.alpha": 0.3,
            "legend.frameon": False,
            "lines.linewidth": 1.2,
            "text.parse_math": False,  # a user's "$" stays text
        }
    )
    with matplotlib.rc_context(style):
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        with writing_file(path) as staging:
            drawing.savefig(staging, format="png", dpi=100, metadata={"Software": None})


def envelope(x: Array, y: Array, points: int = 4000) -> tuple[Array, Array]:
    """A long trace as the lowest and highest value in each of `points` spans."""
    if len(x) <= 2 * points:
        return x, y
    starts = np.linspace(0, len(x), points, endpoint=False).astype(int)
    extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
    return x[starts].repeat(2), extremes.ravel()
