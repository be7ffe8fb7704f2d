"""The kinds of model that export takes, and the compiler for each."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from edgetwin.component import Component, Options
from edgetwin.errors import InputError
from edgetwin.folder import MANIFEST, open_folder, sha256

TFLITE_MARK = slice(4, 8), b"TFL3"


def compile_models(models: Sequence[Path], options: Options) -> list[Component]:
    """Every model's components, in the order of their names."""
    found: dict[str, Component] = {}
    for model in models:
        for component in _compile(model, options):
            name = component.interface.name
            if name in found:
                raise InputError(
                    f"{found[name].model} and {model} both give a {name}, and an image holds one. "
                    "Export them apart, each with its own --prefix; the libraries link together."
                )
            found[name] = component
    return [found[name] for name in sorted(found)]


def model_hash(model: Path) -> str:
    """A file's SHA-256; for a folder, that of the manifest that lists its files' hashes."""
    return sha256(model / MANIFEST if model.is_dir() else model)


def copy_model(model: Path, destination: Path) -> None:
    """Copy a model file, or the files that a model folder's manifest lists."""
    names = [MANIFEST, *open_folder(model).files] if model.is_dir() else [""]
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model / name, destination / name)


def _compile(model: Path, options: Options) -> list[Component]:
    if not model.exists():
        raise InputError(f"{model} does not exist. Check the path.")
    if model.is_dir():
        return _compile_folder(model, options)
    with model.open("rb") as file:
        place, mark = TFLITE_MARK
        is_network = file.read(8)[place] == mark or model.suffix.lower() == ".tflite"
    if is_network:
        from edgetwin.export.networks.component import compile_network

        return [compile_network(model, options)]
    from edgetwin.export.trees.component import compile_trees

    return [compile_trees(model, options)]


def _compile_folder(folder: Path, options: Options) -> list[Component]:
    kind = open_folder(folder).kind
    if kind == "classifier":
        from edgetwin.export.classifier import compile_classifier

        return [compile_classifier(folder, options)]
    if kind == "identified":
        from edgetwin.export.networks.component import compile_trajectory
        from edgetwin.export.predictor import compile_predictor_network
        from edgetwin.export.ukf import compile_ukf

        network = compile_predictor_network(folder, options) or compile_trajectory(folder, options)
        return [*([network] if network else []), compile_ukf(folder, options)]
    if kind == "comparison":
        raise InputError(f"{folder} is a comparison. Give one of the model folders in it.")
    raise InputError(f"{folder} is firmware. Give a folder from `identify` or `train`.")
