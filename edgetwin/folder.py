"""Model and firmware folders: versioned, hashed, and replaced whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

from filelock import FileLock
from pydantic import BaseModel

from edgetwin.errors import InputError
from edgetwin.progress import log
from edgetwin.settings import validated

Kind: TypeAlias = Literal["identified", "classifier", "comparison", "firmware", "loop"]
FORMAT_VERSIONS: dict[Kind, int] = {
    "identified": 1,
    "classifier": 1,
    "comparison": 1,
    "firmware": 1,
    "loop": 1,
}
MANIFEST = "edgetwin.json"
M = TypeVar("M", bound=BaseModel)


class Manifest(BaseModel, frozen=True):
    """What a folder is, what made it, and the SHA-256 of each of its files."""

    kind: Kind
    format_version: int
    seed: int | None
    versions: dict[str, str]
    files: dict[str, str]


def sha256(path: Path) -> str:
    """The hash of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(model: type[M], path: Path) -> M:
    """One of a folder's JSON files as a `model`."""
    return validated(model, _load_json(path), path)


def open_folder(path: Path, kind: Kind | None = None) -> Manifest:
    """The manifest of the folder at `path`, once every file has been held against its hash."""
    manifest = _manifest(path)
    if kind is not None and manifest.kind != kind:
        raise InputError(f"{path} is a folder of kind {manifest.kind!r}; this needs {kind!r}.")
    for name, digest in manifest.files.items():
        file = path / name
        if not file.is_file() or sha256(file) != digest:
            state = "has changed since it was written" if file.exists() else "is missing"
            raise InputError(f"{file} {state}. Restore it, or make {path} again.")
    return manifest


def check_writable(path: Path, kind: Kind) -> None:
    """Refuse a destination that is neither new, empty, nor our own folder of the same kind."""
    _recover(path)
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / MANIFEST).is_file() or _manifest(path).kind != kind:
        raise InputError(
            f"{path} exists and is not an edgetwin {kind} folder, so it is left alone. "
            "Choose another --out."
        )


@contextmanager
def writing_folder(
    path: Path, kind: Kind, *, seed: int | None = None, libraries: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder to fill; on success it takes the place of `path`.

    Files that the user added or edited there are carried over.
    """
    check_writable(path, kind)
    path = path.resolve()
    staging = _beside(path, uuid.uuid4().hex[:8])
    try:
        staging.mkdir(parents=True)
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        manifest = Manifest(
            kind=kind,
            format_version=FORMAT_VERSIONS[kind],
            seed=seed,
            versions={name: version(name) for name in sorted({"edgetwin", "numpy", *libraries})},
            files={file.relative_to(staging).as_posix(): sha256(file) for file in files},
        )
        (staging / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
        for file in (*files, staging / MANIFEST):
            _flush(file)
        with FileLock(cache_folder() / "folders.lock"):
            _replace(path, staging)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def writing_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name with the same suffix; on success that file becomes `path`."""
    staging = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} exists and is not a file. Give a file's name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield staging
            _flush(staging)
            staging.replace(path)
        finally:
            staging.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from error


def withdraw_folder(path: Path) -> None:
    """Delete what we wrote to `path`, if it is one of our folders. The user's files stay."""
    if (path / MANIFEST).is_file():
        for name, digest in _manifest(path).files.items():
            file = path / name
            if (
                file.is_file()
                and file.resolve().is_relative_to(path.resolve())
                and sha256(file) == digest
            ):
                file.unlink()


def cache_folder() -> Path:
    """Where builds are cached: $EDGETWIN_CACHE, or the user's cache folder."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("EDGETWIN_CACHE") or user_cache_path("edgetwin")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _load_json(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Make its folder again.") from error


def _manifest(path: Path) -> Manifest:
    _recover(path)
    if not (path / MANIFEST).is_file():
        state = f"has no {MANIFEST}" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}. Give a folder that an edgetwin command wrote.")
    manifest = read_json(Manifest, path / MANIFEST)
    if manifest.format_version > FORMAT_VERSIONS[manifest.kind]:
        raise InputError(
            f"{path} has {manifest.kind} format {manifest.format_version}, and this edgetwin "
            f"reads up to {FORMAT_VERSIONS[manifest.kind]}. Upgrade edgetwin."
        )
    return manifest


def _beside(path: Path, tag: str) -> Path:
    return path.parent / f".{path.name}.edgetwin-{tag}"


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _recover(path: Path) -> None:
    """Undo a replacement that was killed between its two renames."""
    previous = _beside(path.resolve(), "previous")
    if previous.is_dir():
        with FileLock(cache_folder() / "folders.lock"):
            if previous.is_dir() and not path.exists():
                previous.rename(path.resolve())


def _keep_users_files(path: Path, staging: Path) -> None:
    """Copy what the user added or edited; under another name, where we write that one."""
    ours = read_json(Manifest, path / MANIFEST).files
    for file in path.rglob("*"):
        name = file.relative_to(path).as_posix()
        if name == MANIFEST or (file.is_dir() and not file.is_symlink()):
            continue
        if name in ours and file.is_file() and sha256(file) == ours[name]:
            continue
        kept = name
        while (staging / kept).exists() or (kept != name and (path / kept).exists()):
            kept += ".edited"
        if kept != name:
            log.warning("%s was edited, and is kept as %s.", file, Path(kept).name)
        (staging / kept).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, staging / kept, follow_symlinks=False)


def _replace(path: Path, staging: Path) -> None:
    previous = _beside(path, "previous")
    if (path / MANIFEST).is_file():
        _keep_users_files(path, staging)
        shutil.rmtree(previous, ignore_errors=True)
        path.rename(previous)
    elif path.exists():
        path.rmdir()
    staging.rename(path)
    shutil.rmtree(previous, ignore_errors=True)
