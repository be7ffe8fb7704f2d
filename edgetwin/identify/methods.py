"""The identification methods, behind one signature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from edgetwin.errors import InputError, suggestion
from edgetwin.identify.collocation import Solution
from edgetwin.identify.fit import Fit, widened
from edgetwin.identify.ode import fit_ode
from edgetwin.identify.record import Record
from edgetwin.identify.ukf import fit_ukf

if TYPE_CHECKING:
    from edgetwin.identify.pinn_network import TrajectoryNetwork

Method: TypeAlias = Literal["pinn", "ukf", "hybrid", "ode"]
Optimizer: TypeAlias = Literal["lm", "adam"]
_WIDTHS, _MOST_LAYERS = range(8, 65), 4


@dataclass(frozen=True)
class Training:
    """The PINN's settings."""

    layers: Sequence[int] = (30, 30)
    optimizer: Optimizer = "lm"
    collocation: int | None = None  # points for each network
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < len(self.layers) <= _MOST_LAYERS or any(w not in _WIDTHS for w in self.layers):
            raise InputError(
                f"--layers takes 1 to {_MOST_LAYERS} widths of {_WIDTHS[0]} to {_WIDTHS[-1]} "
                "units, such as 30,30. A longer record gets more networks, not wider ones."
            )
        if self.optimizer not in ("lm", "adam"):
            raise InputError(f"no optimizer {self.optimizer!r}. Choose lm or adam.")
        least, most = (1, 100_000) if self.optimizer == "adam" else (self.layers[-1] + 2, 1000)
        if self.collocation is not None and not least <= self.collocation <= most:
            raise InputError(f"--collocation takes {least} to {most:,} points for this network.")
        if self.seed < 0:
            raise InputError("--seed must not be negative.")


@dataclass(frozen=True)
class Outcome:
    """A method's answer."""

    fit: Fit
    steps: str  # what the fit's history counts
    networks: Sequence["TrajectoryNetwork"] = ()


Runner: TypeAlias = Callable[[Record, Solution, Training], Outcome]


def load_method(method: str) -> Runner:
    """The method's function, with the libraries that it needs already loaded."""
    if method not in _RUNNERS:
        raise InputError(f"no method {method!r}. {suggestion(method, _RUNNERS)}")
    if method in ("pinn", "hybrid"):
        import_module("edgetwin.identify.pinn")
    return _RUNNERS[method]


def _pinn(record: Record, start: Solution, training: Training) -> Outcome:
    from edgetwin.identify.adam import train_by_adam
    from edgetwin.identify.pinn import train_pinn

    train, steps = (
        (train_by_adam, "epoch") if training.optimizer == "adam" else (train_pinn, "step")
    )
    pinn = train(record, start, training.layers, training.collocation, training.seed)
    return Outcome(pinn.fit, steps, pinn.networks)


def _ukf(record: Record, start: Solution, _: Training) -> Outcome:
    return Outcome(_doubted(fit_ukf(record.measurements, start.as_fit(record)), start), "frame")


def _hybrid(record: Record, start: Solution, training: Training) -> Outcome:
    """The PINN's estimate and covariance start the filter."""
    pinn = _pinn(record, start, training)
    return Outcome(_doubted(fit_ukf(record.measurements, pinn.fit), start), "frame", pinn.networks)


def _ode(record: Record, start: Solution, _: Training) -> Outcome:
    return Outcome(_doubted(fit_ode(record, start.as_fit(record)), start), "step")


def _doubted(fit: Fit, start: Solution) -> Fit:
    """Rival minima, bent valleys and unsure noise belong to the record, whatever the method.
    And a method that strays from the start's optimum is doubted by as much."""
    doubt = np.maximum(start.doubt, np.abs(fit.parameters - start.parameters))
    return replace(fit, covariance=widened(start.inflation * fit.covariance, doubt))


_RUNNERS: dict[str, Runner] = {"pinn": _pinn, "ukf": _ukf, "hybrid": _hybrid, "ode": _ode}
