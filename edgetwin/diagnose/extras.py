"""Optional libraries: whether they are installed, and the environment in which they start."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from edgetwin.errors import InputError

_MODULES = {"compare": "sklearn", "h2o": "h2o", "ray": "ray", "wandb": "wandb"}


def require(extra: str, user: str) -> None:
    """Refuse `user`, an option or a family, if its extra is not installed."""
    if find_spec(_MODULES[extra]) is None:
        raise InputError(
            f"{user} needs the extra {extra!r}. In your clone of edgetwin, run: "
            f'pip install ".[{extra}]"'
        )


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set environment variables, and put back what they were."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
