"""The families, what each needs, and where its code is. Each is imported when it runs."""

from collections.abc import Sequence
from importlib import import_module

from edgetwin.compare.contest import Family
from edgetwin.compare.h2o_server import check_installed
from edgetwin.diagnose.boosting import CROSS_ENTROPY, Settings
from edgetwin.diagnose.extras import require
from edgetwin.errors import InputError, suggestion

# These are searched as in `train`, with some settings fixed.
BOOSTED: dict[str, Settings] = {"lightgbm-focal": {}, "lightgbm": CROSS_ENTROPY}
_HOMES = {
    "baselines": ("baselines", "candidates"),
    "h2o": ("automl", "candidates"),
    "perceptron": ("deep", "perceptron"),
    "tabnet": ("deep", "tabnet"),
    "tabtransformer": ("deep", "tabtransformer"),
}
FAMILIES = (*BOOSTED, *_HOMES)


def choose_families(named: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The families to run, and why others cannot. One that is `named` must be able to."""
    chosen, missing = [], {}
    for name in dict.fromkeys(named or FAMILIES):
        if name not in FAMILIES:
            raise InputError(
                f"--families: there is no family {name!r}. {suggestion(name, FAMILIES)}"
            )
        try:
            if name == "baselines":
                require("compare", "The family of baselines")
            elif name == "h2o":
                check_installed()
        except InputError as error:
            if named:
                raise
            missing[name] = str(error)
        else:
            chosen.append(name)
    return chosen, missing


def load_family(name: str) -> Family:
    """A family that is not among `BOOSTED`."""
    module, function = _HOMES[name]
    family: Family = getattr(import_module(f"edgetwin.compare.{module}"), function)
    return family


def libraries(families: Sequence[str]) -> set[str]:
    """The distributions whose versions shape the results of `families`."""
    others = {"baselines": {"scikit-learn"}, "h2o": {"h2o"}}
    others |= {name: {"lightgbm", "optuna"} for name in BOOSTED}
    return set().union(*(others.get(name, {"keras", "tensorflow"}) for name in families))
