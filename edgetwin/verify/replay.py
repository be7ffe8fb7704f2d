"""Replay rows through each component, on the device and on the desktop, and judge the result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from edgetwin.arrays import Array, Rows
from edgetwin.device.connection import connect
from edgetwin.device.session import Session, Unit
from edgetwin.errors import DeviceError, InputError
from edgetwin.firmware_folder import Firmware, Part
from edgetwin.progress import log, progress
from edgetwin.verify.comparison import Comparison, ForeignData, Replay, Verdict
from edgetwin.verify.host_build import host_session
from edgetwin.verify.image_check import ImageCheck, check_image


@dataclass(frozen=True)
class Cost:
    """Instructions or cycles per call."""

    unit: Unit
    mean: float
    max: int

    @classmethod
    def of(cls, session: Session, counts: Array) -> "Cost | None":
        """None unless every call was counted."""
        if session.counter is None or not counts.size or np.isnan(counts).any():
            return None
        return cls(session.counter.unit, float(counts.mean()), int(counts.max()))


@dataclass(frozen=True)
class ComponentResult:
    """One component's verdicts and costs. A figure that cannot be had here is None."""

    rows: int
    data: Path | None  # the user's, if those were the rows
    comparison: Comparison  # its verdicts include those on the host build and the flash
    cost: Cost | None
    flash_bytes: int | None
    ram_bytes: int | None  # state, static data and stack
    stack_bytes: int | None

    @property
    def passed(self) -> bool:
        verdicts = self.comparison.verdicts
        return self.comparison.mismatches == 0 and all(verdict.passed for verdict in verdicts)

    @property
    def max_error(self) -> float:
        return self.comparison.verdicts[0].error


@dataclass(frozen=True)
class Verification:
    """What `verify` found."""

    firmware: Firmware
    place: str
    image: ImageCheck
    components: dict[str, ComponentResult]
    clock_hz: int  # 0 where the device has none
    report: Path | None = None

    @property
    def failed(self) -> list[str]:
        """The names of what failed."""
        names = [name for name, result in self.components.items() if not result.passed]
        return sorted({*names, *self.image.altered})

    @property
    def passed(self) -> bool:
        return not self.failed


def replay_firmware(
    firmware: Firmware, data: Path | None, port: str | None, only: str | None = None
) -> Verification:
    """Check the device's image, then every component or `only` one."""
    names: list[str] = [part.interface.name for part in firmware.parts]
    if only is not None and only not in names:
        raise InputError(f"{firmware.folder} has no {only}. It holds: {', '.join(names)}.")
    with connect(firmware, port) as device:
        image = check_image(firmware, device, on_port=port is not None)
        try:
            with host_session(firmware) as host:
                chosen = {name: k for k, name in enumerate(names) if only in (None, name)}
                replay = partial(_replay_part, firmware, device, host, image)
                results = _replay_each(replay, chosen, data)
        except DeviceError:
            image.require_intact(firmware)  # the likelier cause
            raise
        if device.link.retries:
            log.info(
                "The link lost or damaged %d frame(s), which were sent again.", device.link.retries
            )
    return Verification(firmware, device.place, image, results, device.identity.clock_hz)


def _replay_each(
    replay: Callable[[int, Path | None], ComponentResult],
    indices: Mapping[str, int],
    data: Path | None,
) -> dict[str, ComponentResult]:
    """`data` must suit some component; the others replay what their models keep."""
    results: dict[str, ComponentResult] = {}
    refusals = {}
    for name, index in indices.items():
        try:
            results[name] = replay(index, data)
        except ForeignData as error:
            refusals[name] = error
    if not results:
        raise InputError("\n".join(f"for the {name}: {why}" for name, why in refusals.items()))
    for name in refusals:
        log.info("%s is not for the %s, which replays its own rows.", data, name)
        results[name] = replay(indices[name], None)
    return {name: results[name] for name in indices}


class _Runner:
    """Runs rows on the device and the host build alike, and keeps the tally."""

    def __init__(self, index: int, part: Part, device: Session, host: Session) -> None:
        self._index, self._interface = index, part.interface
        self._device, self._host = device, host
        self.counts = [np.empty(0)]
        self.differing = 0

    def __call__(self, rows: Rows) -> Rows:
        outputs, counts = self._device.start(self._index, self._interface).step(rows)
        expected, _ = self._host.start(self._index, self._interface).step(rows)
        self.counts.append(counts)
        self.differing += int(np.count_nonzero(_bits(outputs) != _bits(expected)))
        return outputs


def _bits(rows: Rows) -> Rows:
    """Each row as one opaque value. A NaN's sign and payload vary by core, so they are cleared."""
    rows = rows.copy()
    for name in rows.dtype.names or ():
        if rows[name].dtype.kind == "f":
            rows[name][np.isnan(rows[name])] = np.nan
    return rows.view(f"V{rows.itemsize}")


def _replay_part(
    firmware: Firmware,
    device: Session,
    host: Session,
    image: ImageCheck,
    index: int,
    data: Path | None,
) -> ComponentResult:
    part = firmware.parts[index]
    name, footprint = part.interface.name, part.footprint
    run = _Runner(index, part, device, host)
    device.paint_stack()
    with progress(f"Replaying the {name} on {device.place}"):
        check = import_module(f"edgetwin.verify.{part.interface.check}").check
        comparison: Comparison = check(
            Replay(part.interface, firmware.folder / part.model, data, run)
        )
    counts = np.concatenate(run.counts)
    if not counts.size:
        raise InputError(f"{data or firmware.folder} holds no rows for the {name}.")
    state_bytes, stack_bytes = device.memory_used(name)

    verdicts = [*comparison.verdicts, Verdict("host build", "rows that differ", run.differing, 0)]
    if image.checked:
        verdicts.append(Verdict("image", "flash changed", int(name in image.altered), 0))
    mismatches = max(comparison.mismatches, run.differing)
    comparison = replace(comparison, verdicts=tuple(verdicts), mismatches=mismatches)
    cost = Cost.of(device, counts)
    if footprint is None or not device.identity.own_image:
        return ComponentResult(len(counts), data, comparison, cost, None, None, None)
    ram_bytes = footprint.static_ram_bytes + state_bytes + stack_bytes
    return ComponentResult(
        len(counts), data, comparison, cost, footprint.flash_bytes, ram_bytes, stack_bytes
    )
