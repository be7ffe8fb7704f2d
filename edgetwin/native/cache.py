"""Build products, kept by the hash of all that went into them. Commands may share the cache."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from edgetwin.folder import cache_folder

KEEP_SECONDS = 30 * 24 * 3600  # since last use


def digest(*inputs: object) -> str:
    """The SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def cached(key: str, suffix: str, make: Callable[[Path], Path]) -> Path:
    """The product with this key. If it is new, `make` builds it in a scratch folder."""
    builds = cache_folder() / "builds"
    product = builds / f"{key[:40]}{suffix}"
    if product.is_file() and product.stat().st_size:
        product.touch()
        return product
    builds.mkdir(exist_ok=True)
    _prune(builds)
    with tempfile.TemporaryDirectory(dir=builds) as scratch:
        make(Path(scratch)).replace(product)  # a rename: never seen half-written
    return product


@cache
def _prune(builds: Path) -> None:
    for entry in builds.iterdir():
        with suppress(OSError):  # another command may prune it first
            if time.time() - entry.stat().st_mtime > KEEP_SECONDS:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
