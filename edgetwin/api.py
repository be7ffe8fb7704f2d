"""The public Python API: one function per command. Each is imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgetwin.device.flashing import flash as flash
    from edgetwin.diagnose.evaluation import evaluate as evaluate
    from edgetwin.export.firmware import export as export
    from edgetwin.identify.identification import identify as identify
    from edgetwin.records.inspection import inspect as inspect
    from edgetwin.sim.simulation import simulate as simulate
    from edgetwin.workflows.comparing import compare as compare
    from edgetwin.workflows.demonstration import demo as demo
    from edgetwin.workflows.doctor import doctor as doctor
    from edgetwin.workflows.hardware_in_loop import hil as hil
    from edgetwin.workflows.training import train as train
    from edgetwin.workflows.verification import verify as verify

_HOMES = {
    "compare": "workflows.comparing",
    "demo": "workflows.demonstration",
    "doctor": "workflows.doctor",
    "evaluate": "diagnose.evaluation",
    "export": "export.firmware",
    "flash": "device.flashing",
    "hil": "workflows.hardware_in_loop",
    "identify": "identify.identification",
    "inspect": "records.inspection",
    "simulate": "sim.simulation",
    "train": "workflows.training",
    "verify": "workflows.verification",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"edgetwin.api has no function {name!r}")
        return getattr(import_module(f"edgetwin.{_HOMES[name]}"), name)
