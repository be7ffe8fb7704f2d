"""The program: `edgetwin`, or `python -m edgetwin`."""

import atexit
import gc

from edgetwin.cli.main import main


def run() -> None:
    """The libraries load millions of objects that never die, so the collector seldom looks."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # nor at the exit
    main(prog_name="edgetwin")


if __name__ == "__main__":
    run()
