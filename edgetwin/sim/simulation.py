"""`simulate`: from a scenario file to a recording."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from edgetwin.errors import InputError, suggestion
from edgetwin.recording import Recording
from edgetwin.records.writing import check_suffix, write_recording
from edgetwin.settings import read_toml

_NETWORK = "_network"  # ends the name of the network file that goes with a scenario


@dataclass(frozen=True)
class Simulation:
    """What `simulate` wrote."""

    files: tuple[Path, ...]
    rows: int
    columns: tuple[str, ...]
    network: Path | None  # the network file for `identify`, if the scenario has one


def built_in_scenarios() -> dict[str, Path]:
    """The scenarios that come with edgetwin, by name."""
    paths = sorted(Path(str(entry)) for entry in files("edgetwin.scenarios").iterdir())
    return {p.stem: p for p in paths if p.suffix == ".toml" and not p.stem.endswith(_NETWORK)}


def find_scenario(scenario: str | Path) -> Path:
    """The file `scenario`, or else the built-in scenario of that name."""
    path, known = Path(scenario), built_in_scenarios()
    if path.is_file():
        return path
    if str(scenario) not in known:
        hint = suggestion(str(scenario), known)
        raise InputError(f"{scenario} is neither a file nor a built-in scenario. {hint}")
    return known[str(scenario)]


def simulate(scenario: str | Path, out: str | Path, *, seed: int = 0) -> Simulation:
    """Run a scenario file, or a built-in scenario by name. The suffix of `out` sets its format."""
    check_suffix(Path(out))
    if seed < 0:
        raise InputError("--seed must not be negative.")
    path = find_scenario(scenario)
    tables = read_toml(path)
    recording: Recording
    match tables.get("plant"):
        case "grid":
            from edgetwin.sim.grid import simulate_grid

            recording = simulate_grid(tables, path, seed)
            network = path.parent / tables["network"]
        case "converter":
            from edgetwin.sim.converter import simulate_converter

            recording = simulate_converter(tables, path, seed)
            network = path.with_stem(path.stem + _NETWORK)
        case _:
            raise InputError(f'{path}: a scenario needs plant = "grid" or plant = "converter".')
    written = tuple(write_recording(recording, Path(out)))
    columns = tuple(recording.names)
    return Simulation(written, len(recording), columns, network if network.is_file() else None)
