"""Recordings and result tables to files."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from numpy.typing import ArrayLike

from edgetwin.folder import writing_file
from edgetwin.recording import Recording


def write_recording(recording: Recording, path: Path) -> None:
    """Write the format that the suffix of `path` names, whole or not at all."""
    with writing_file(path) as staging:
        recording.table.to_csv(staging, index=False)


def write_table(columns: Mapping[str, ArrayLike], path: Path) -> None:
    """Write named columns; a short one is filled with empty cells."""
    table = pd.DataFrame({name: pd.Series(values) for name, values in columns.items()})
    write_recording(Recording(str(path), table), path)
