"""Progress and notes, on standard error. Silent unless the `edgetwin` logger is at INFO."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("edgetwin")


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar (a spinner without `total`), and yield the function that advances it."""
    if not log.isEnabledFor(logging.INFO):
        yield lambda _: None
        return
    from rich import get_console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    if not get_console().is_terminal:
        log.info("%s ...", label)
        yield lambda _: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
