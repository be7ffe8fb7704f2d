"""Recordings and result tables to files."""

from pathlib import Path

from edgetwin.folder import writing_file
from edgetwin.recording import Recording


def write_recording(recording: Recording, path: Path) -> None:
    """Write the format that the suffix of `path` names, whole or not at all."""
    with writing_file(path) as staging:
        recording.table.to_csv(staging, index=False)
