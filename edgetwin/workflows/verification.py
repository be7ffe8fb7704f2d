"""`verify`: replay the flashed image against the desktop, and write up the result."""

from dataclasses import replace
from pathlib import Path

from edgetwin.errors import InputError
from edgetwin.firmware_folder import open_firmware
from edgetwin.records.writing import write_table
from edgetwin.verify.replay import Verification, replay_firmware


def verify(
    firmware: str | Path,
    *,
    data: str | Path | None = None,
    port: str | None = None,
    outputs: str | Path | None = None,
    component: str | None = None,
) -> Verification:
    """Replay `data`, or what the models keep, on the device that was last flashed or on `port`.

    `outputs` names a table for the device's answers. `component` limits the replay to that one.
    """
    opened = open_firmware(firmware)
    if data is not None and outputs is not None and Path(data).resolve() == Path(outputs).resolve():
        raise InputError(f"--outputs would overwrite the data, {data}. Choose another name.")
    result = replay_firmware(opened, None if data is None else Path(data), port, component)
    if outputs is not None:
        _write_outputs(result, Path(outputs))
    return replace(result)


def _write_outputs(result: Verification, path: Path) -> None:
    """One table; several components stand side by side, each under its own name."""
    several = len(result.components) > 1
    columns = {
        f"{name}.{column}" if several else column: values
        for name, part in result.components.items()
        for column, values in zip(part.comparison.columns, part.comparison.device.T, strict=True)
    }
    write_table(columns, path)
