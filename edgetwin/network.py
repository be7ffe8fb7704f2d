"""The network file: buses, lines, and the columns that measure them."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from edgetwin.errors import suggestion
from edgetwin.settings import Settings, read_settings

MAX_BUSES = 64
Name: TypeAlias = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class Bus(Settings):
    """A machine (inertia and damping), a load (damping only), or an infinite bus (angle 0)."""

    name: Name
    kind: Literal["machine", "load", "infinite"]
    power: float | str | None = None  # p.u., or the column that holds the set-point
    angle: int | str | None = None
    speed: int | str | None = None
    electrical_power: int | str | None = None  # a measured column, in place of the lines

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.kind != "infinite" and self.power is None:
            raise ValueError(f"bus {self.name!r} needs `power`: a number, or a column's name")
        measured = self.angle, self.speed, self.electrical_power
        if self.kind == "infinite" and measured != (None, None, None):
            raise ValueError(
                f"bus {self.name!r} is infinite, so its angle is 0 and it takes no columns. "
                "Give the other angles relative to it"
            )
        return self


class Line(Settings):
    """Carries a sin(δ_k − δ_j) + g cos(δ_k − δ_j) p.u. out of bus k."""

    between: tuple[Name, Name]
    a: float | Literal["unknown"]
    g: float = 0.0


class Network(Settings):
    """A network file."""

    time: int | str | None = None
    frequency: float | None = Field(None, gt=0)  # Hz
    angle_unit: Literal["rad", "deg"] = "rad"
    speed_unit: Literal["rad/s", "pu", "Hz"] = "rad/s"
    buses: tuple[Bus, ...] = Field(alias="bus", min_length=1, max_length=MAX_BUSES)
    lines: tuple[Line, ...] = Field((), alias="line")

    @property
    def moving(self) -> tuple[Bus, ...]:
        """The buses whose angle is a state. Arrays over buses follow this order."""
        return tuple(bus for bus in self.buses if bus.kind != "infinite")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [bus.name for bus in self.buses]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two buses are named {repeated[0]!r}")
        if not self.moving:
            raise ValueError("every bus is infinite; add a machine or a load")
        if self.speed_unit != "rad/s" and self.frequency is None:
            raise ValueError(f"speed_unit {self.speed_unit!r} needs `frequency`, in Hz")
        for number, line in enumerate(self.lines, 1):
            for end in line.between:
                if end not in names:
                    raise ValueError(f"line #{number}: no bus {end!r}. {suggestion(end, names)}")
            if line.between[0] == line.between[1]:
                raise ValueError(f"line #{number} joins bus {line.between[0]!r} to itself")
        unknown = [set(line.between) for line in self.lines if line.a == "unknown"]
        if twice := [sorted(ends) for ends in unknown if unknown.count(ends) > 1]:
            raise ValueError(f"two lines between {twice[0]} are unknown. Join them into one")
        return self


def read_network(path: Path) -> Network:
    """The validated network file at `path`."""
    return read_settings(Network, path)
