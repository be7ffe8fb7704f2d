"""An identified model's trajectory on the device, against its float .tflite under LiteRT."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from edgetwin.arrays import Array
from edgetwin.dense import TOLERANCE, DenseNetwork, read_dense
from edgetwin.errors import InputError
from edgetwin.export.ukf_formats import from_fixed, to_fixed
from edgetwin.litert import run_float
from edgetwin.records.reading import read_matrix
from edgetwin.verify.comparison import Comparison, ForeignData, Replay, Verdict

ROWS = 1000


def check(replay: Replay) -> Comparison:
    """Within 0.1% of each output's range; and the flag for inputs outside theirs is right."""
    details = replay.interface.details
    network = read_dense(replay.model / f"{details['network']}.json")
    input_bits, output_bits = (
        tuple(cast(list[int], details[key])) for key in ("input_bits", "output_bits")
    )
    given = _inputs(network, replay.data)
    rows = np.zeros(len(given), replay.interface.input_dtype)
    rows["input"] = to_fixed(given, input_bits)
    answers = replay.run(rows)
    device = from_fixed(answers["output"], output_bits)

    low, high = np.array(network.input_ranges).T
    limited = np.clip(given, low, high)
    content = (replay.model / f"{details['network']}_float.tflite").read_bytes()
    reference = run_float(content, limited)
    errors = network.error_shares(device, reference)
    outside = (abs(given - limited) > 1e-3 * np.maximum(abs(low), abs(high)) + 1e-5).any(axis=1)
    unflagged = outside & (answers["limited"][:, 0] == 0)
    verdicts = (
        Verdict("float .tflite", "share of an output's range", float(errors.max()), TOLERANCE),
        Verdict("trained range", "rows outside it, not flagged", int(unflagged.sum()), 0),
    )
    columns = tuple(signal.name for signal in network.outputs)
    return Comparison(
        verdicts, int(np.sum((errors > TOLERANCE) | unflagged)), columns, device, reference
    )


def _inputs(network: DenseNetwork, data: Path | None) -> Array:
    """The user's rows, or else seeded ones; in float32."""
    if data is None:
        rows = network.spread_inputs(ROWS)
        rows[:, 0] = np.linspace(*network.input_ranges[0], ROWS)
    else:
        rows = read_inputs(data, [signal.name for signal in network.inputs])
    return rows.astype(np.float32).astype(np.float64)


def read_inputs(data: Path, names: Sequence[str]) -> Array:
    """The user's rows for a network in integers."""
    try:
        rows = read_matrix(data, names)
    except InputError as error:
        raise ForeignData(str(error)) from error
    if not np.isfinite(rows).all():
        raise ForeignData(f"{data} holds NaN or infinity, for which a network has no answer.")
    return np.clip(rows, -1e30, 1e30)
