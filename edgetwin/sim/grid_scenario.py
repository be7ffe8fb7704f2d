"""A scenario file for a network of swing equations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from edgetwin.errors import InputError, suggestion
from edgetwin.network import Name, Network, read_network
from edgetwin.settings import Settings, validated
from edgetwin.swing import Swing

MOST_VALUES = 20_000_000  # frames × buses


class GridNoise(Settings):
    """Standard deviations, or half-widths if the noise is uniform."""

    distribution: Literal["gaussian", "uniform"] = "gaussian"
    proportional: float = Field(0, ge=0)  # share of each angle and speed deviation
    angle: float = Field(0, ge=0)  # rad
    speed: float = Field(0, ge=0)  # rad/s
    power: float = Field(0, ge=0)  # p.u., on measured electrical power


class GridEvent(Settings):
    """Changes that take effect at `time`, and that a frame at that very time already shows."""

    time: float = Field(0, ge=0)  # s
    power: dict[str, float] = Field(default_factory=dict)  # new set-points, by bus
    parameters: dict[str, float] = Field(default_factory=dict)  # new values, such as m_1
    trip: tuple[Name, Name] | None = None  # opens the lines between two buses


class GridSettings(Settings):
    """The tables of a scenario file with `plant = "grid"`."""

    plant: Literal["grid"] = "grid"
    network: str = ""  # the network file, relative to the scenario
    duration: float = Field(gt=0)  # s
    rate: float = Field(100, gt=0)  # frames/s
    start: Literal["rest", "steady"] = "rest"  # all angles zero, or the equilibrium
    parameters: dict[str, float]
    power: dict[str, float] = Field(
        default_factory=dict
    )  # first set-points, by bus, in place of the network file's
    noise: GridNoise = GridNoise()
    events: tuple[GridEvent, ...] = Field((), alias="event")
    hil: dict[str, Any] = Field(default_factory=dict)  # for `edgetwin hil`


@dataclass(frozen=True)
class GridScenario:
    """Settings that agree with their network."""

    source: str
    network: Network
    settings: GridSettings

    def __post_init__(self) -> None:
        settings, buses = self.settings, self.network.moving
        names = Swing.of(self.network).parameter_names
        if not 1 <= settings.duration * settings.rate <= MOST_VALUES / len(buses):
            self._refuse(f"duration × rate must be 1 to {MOST_VALUES // len(buses):,} frames.")
        self.check(GridEvent(power=settings.power, parameters=settings.parameters))
        for event in settings.events:
            self.check(event)
        if missing := [name for name in names if name not in settings.parameters]:
            self._refuse(f"[parameters] needs {', '.join(missing)}.")
        for bus in buses:
            if isinstance(bus.power, str) and bus.name not in settings.power:
                self._refuse(f"[power] needs the first set-point of bus {bus.name!r}.")

    @property
    def frames(self) -> int:
        return int(self.settings.duration * self.settings.rate + 1e-6)

    def check(self, event: GridEvent) -> None:
        """Refuse an event that names what the network lacks, or sets an impossible value."""
        buses = self.network.moving
        self._known("bus", event.power, [bus.name for bus in buses])
        self._known("parameter", event.parameters, Swing.of(self.network).parameter_names)
        for bus in buses:
            name = f"{'m' if bus.kind == 'machine' else 'd'}_{bus.name}"
            if event.parameters.get(name, 1) <= 0:
                self._refuse(f"{name} must be above zero.")
        if event.trip and set(event.trip) not in [set(n.between) for n in self.network.lines]:
            self._refuse("there is no line between {!r} and {!r} to trip.".format(*event.trip))

    def _known(self, kind: str, given: Iterable[str], known: Iterable[str]) -> None:
        for name in given:
            if name not in known:
                self._refuse(f"no {kind} {name!r}. {suggestion(name, known)}")

    def _refuse(self, reason: str) -> None:
        raise InputError(f"{self.source}: {reason}")


def grid_scenario(tables: Mapping[str, Any], path: Path) -> GridScenario:
    """The scenario in `tables`, which were read from `path`."""
    settings = validated(GridSettings, tables, path)
    if not settings.network:
        raise InputError(f"{path}: a grid scenario needs `network`, the name of a network file.")
    return GridScenario(str(path), read_network(path.parent / settings.network), settings)
