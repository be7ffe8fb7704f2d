"""A recording as COMTRADE 2013, with float32 samples."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgetwin.arrays import Mask
from edgetwin.folder import writing_file
from edgetwin.recording import Recording
from edgetwin.records.sampling import is_even

RUN = "run"


def write_comtrade(recording: Recording, path: Path) -> list[Path]:
    """Write a .cff, or a .cfg and .dat. A record has one time base, so each run gets its own."""
    runs = {path: recording}
    if RUN in recording.names:
        groups = recording.table.groupby(RUN, sort=False, observed=True)
        runs = {
            path.with_stem(f"{path.stem}_{number:03}") if len(groups) > 1 else path: replace(
                recording, table=table.drop(columns=RUN)
            )
            for number, (_, table) in enumerate(groups)
        }
    with ExitStack() as files:  # none takes its place until all are written
        for name, run in runs.items():
            settings, samples = _encode(run)
            if name.suffix.lower() == ".cff":
                mark = f"--- file type: DAT FLOAT32: {len(samples)} ---\r\n".encode()
                sections = b"--- file type: CFG ---\r\n%b--- file type: INF ---\r\n" % settings
                contents = {name: sections + b"--- file type: HDR ---\r\n" + mark + samples}
            else:
                data = name.with_suffix(".DAT" if name.suffix.isupper() else ".dat")
                contents = {name: settings, data: samples}
            for file, content in contents.items():
                files.enter_context(writing_file(file)).write_bytes(content)
    return list(runs)


def _encode(run: Recording) -> tuple[bytes, bytes]:
    """The configuration and the samples. Each value of a text column is a status channel."""
    time = run.time - run.time[0]
    names = [name for name in run.names if name != run.time_column]
    analog = {name: run.numbers(name, gaps=True) for name in names if run.is_numeric(name)}
    status: dict[str, Mask] = {}
    for name in [name for name in names if name not in analog]:
        codes, values = run.labels(name)
        status |= {f"{name}={value}": codes == k for k, value in enumerate(values)}
    tick = max(1e-6, time[-1] / 4e9)  # seconds per count of the 32-bit stamp
    even = len(time) > 1 and time[-1] > 0 and is_even(time)
    lines = [
        "edgetwin,simulation,2013",
        f"{len(analog) + len(status)},{len(analog)}A,{len(status)}D",
        *(
            f"{k},{_field(name)},,,{_field(run.units.get(name, ''))},1,0,0,-3.4e38,3.4e38,1,1,P"
            for k, name in enumerate(analog, 1)
        ),
        *(f"{k},{_field(name)},,,0" for k, name in enumerate(status, 1)),
        f"{run.frequency or 0:g}",
        *(
            ["1", f"{(len(time) - 1) / time[-1]:.12g},{len(time)}"]
            if even
            else ["0", f"0,{len(time)}"]
        ),
        *["01/01/1970,00:00:00.000000"] * 2,
        *("FLOAT32", f"{tick / 1e-6:.12g}", "0,0", "F,0"),
    ]
    bits = np.zeros((len(time), (len(status) + 15) // 16 * 16), dtype=np.bool_)
    bits[:, : len(status)] = np.reshape(list(status.values()), (-1, len(time))).T
    fields = [
        np.arange(1, len(time) + 1).astype("<u4"),
        np.rint(time / tick).astype("<u4"),
        *(values.astype("<f4") for values in analog.values()),
        *np.packbits(bits, axis=1, bitorder="little").T,
    ]
    return "".join(f"{line}\r\n" for line in lines).encode(), np.rec.fromarrays(fields).tobytes()


def _field(text: str) -> str:
    return re.sub(r"[,\r\n]", " ", text)
