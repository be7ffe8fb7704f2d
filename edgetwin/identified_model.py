"""The folder that `identify` writes: estimates, and the frames that they came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from edgetwin.arrays import Array
from edgetwin.folder import open_folder, read_json
from edgetwin.measurements import Measurements
from edgetwin.network import Network

ESTIMATES_FILE = "estimates.json"
FRAMES_FILE = "frames.npz"
_MEASURED = ("time", "angle", "speed", "setpoint", "metered")


class Estimates(BaseModel, frozen=True):
    """Parameters in the order of `Swing.parameter_names`."""

    method: str
    record: str  # the file's name
    network: Network
    names: tuple[str, ...]
    values: tuple[float, ...]  # where undetermined, only a place for a filter to start
    determined: tuple[bool, ...]
    covariance: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class IdentifiedModel:
    """The estimates, the window that was fitted, and the fitted motion at its frames."""

    estimates: Estimates
    measurements: Measurements
    fitted_angle: Array  # (frames, buses), rad
    fitted_speed: Array  # (frames, buses), rad/s


def write_identified(folder: Path, model: IdentifiedModel) -> None:
    """Write the model's two files into a folder that `writing_folder` gave."""
    text = model.estimates.model_dump_json(indent=2, by_alias=True, exclude_none=True)
    (folder / ESTIMATES_FILE).write_text(text + "\n", "utf-8")
    np.savez_compressed(
        folder / FRAMES_FILE,
        fitted_angle=model.fitted_angle,
        fitted_speed=model.fitted_speed,
        **{name: getattr(model.measurements, name) for name in _MEASURED},
    )


def read_identified(folder: Path) -> IdentifiedModel:
    """The model in `folder`, once its files have been held against their hashes."""
    open_folder(folder, "identified")
    estimates = read_json(Estimates, folder / ESTIMATES_FILE)
    with np.load(folder / FRAMES_FILE, allow_pickle=False) as arrays:
        measurements = Measurements(estimates.network, *(arrays[name] for name in _MEASURED))
        return IdentifiedModel(
            estimates, measurements, arrays["fitted_angle"], arrays["fitted_speed"]
        )
