"""Start Ray on loopback or join a cluster, with no call to any other host."""

import logging
import site
import socket
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from edgetwin.diagnose.extras import environment
from edgetwin.diagnose.search import Runner, Search
from edgetwin.errors import InputError

LOCAL = "local"
LOOPBACK = "127.0.0.1"
_CLUSTERS = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # "0" keeps Ray on loopback, on Linux too
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or some clusters report that reports are off
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output cannot be silenced
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # the journal is the record
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would pass for the end of the search
}


def ray_runner(address: str) -> Runner:
    """Runs a search on the cluster at `address`, once that answers, or on a new local one."""
    if address != LOCAL:
        _check_answers(address)
    return partial(_run, address)


def loopback_environment(home: Path) -> dict[str, str]:
    """Variables for Ray's processes that keep them to this machine. `home` is an empty folder.

    Even with usage reports off, Ray asks the clouds' metadata addresses where it is running,
    unless it finds a cluster's configuration in the home folder.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n", "utf-8")
    places = {"HOME": str(home), "USERPROFILE": str(home), "PYTHONUSERBASE": site.getuserbase()}
    return {**_SETTINGS, **places, _CLUSTERS: "0"}


def _check_answers(address: str) -> None:
    """Ray itself would try for minutes."""
    try:
        place = urlsplit(f"//{address}")
        if not place.hostname or not place.port or place.path:
            raise ValueError
    except ValueError:
        raise InputError(
            f"--ray takes a cluster's HOST:PORT or nothing, not {address!r}. "
            "Records go before the options."
        ) from None
    try:
        socket.create_connection((place.hostname, place.port), timeout=10).close()
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Start it, or give "
            "--ray without an address."
        ) from error


def _run(address: str, search: Search) -> None:
    on_loopback = urlsplit(f"//{address}").hostname in (LOCAL, LOOPBACK, "localhost")
    variables = _SETTINGS | ({_CLUSTERS: "0"} if on_loopback else {})
    with (
        environment(**variables),
        redirect_stdout(StringIO()),  # where Ray prints a dead node's whole log
        TemporaryDirectory(prefix="et", ignore_cleanup_errors=True) as folder,
        _connected(address, on_loopback, Path(folder)),
    ):
        from edgetwin.diagnose.ray_search import run_on_ray

        run_on_ray(search, Path(folder))


@contextmanager
def _connected(address: str, on_loopback: bool, folder: Path) -> Iterator[None]:
    import ray
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader

    if ray.is_initialized():
        raise InputError("This process is already connected to Ray. Call ray.shutdown() first.")
    start = partial(ray.init, address, log_to_driver=False, logging_level=logging.CRITICAL)
    # Ray reads its variable once, and the caller may have imported it earlier.
    allowed = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = not on_loopback
    try:
        try:
            if address == LOCAL:
                with environment(**loopback_environment(folder)):
                    start(include_dashboard=False, num_gpus=0, _temp_dir=str(folder))
            else:
                start()
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(
                f"Ray did not start: {str(error).strip()[:400]}\nRun this on a node of the "
                "cluster, with the cluster's versions of Python and Ray, or leave out --ray."
            ) from error
        yield
    finally:
        ray.shutdown()
        AuthenticationTokenLoader.instance().reset_cache()  # the next cluster has its own token
        ray_constants.ENABLE_RAY_CLUSTER = allowed
