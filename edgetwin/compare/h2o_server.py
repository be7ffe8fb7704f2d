"""A private H2O server: on loopback, behind a password, and gone afterwards.

H2O's own launcher looks for other nodes by multicast, lets any local user in, and leaves its
server running if it is interrupted while it starts.
"""

import os
import secrets
import shutil
import socket
import subprocess
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from edgetwin.diagnose.extras import environment, require
from edgetwin.errors import CheckFailed, InputError

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
_READY = "Cloud of size 1 formed"


def check_installed() -> None:
    """Refuse to go on without the library or Java."""
    require("h2o", "H2O AutoML")
    if shutil.which("java") is None:
        raise InputError("H2O AutoML needs `java` on PATH. Install a Java 17 runtime.")


@contextmanager
def h2o_server() -> Iterator[Path]:
    """Connect the `h2o` module to a new server of one thread. Gives a folder that both can read."""
    with environment(DO_NOT_TRACK="1"), TemporaryDirectory() as place, warnings.catch_warnings():
        import h2o

        warnings.simplefilter("ignore")  # after the import, which turns its own warnings on
        folder, port, password = Path(place), _free_ports(), secrets.token_hex(16)
        with (folder / "output.txt").open("wb") as output:
            command = _command(folder, port, password)
            server = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder)
        try:
            _wait(server, folder / "output.txt")
            login = "edgetwin", password
            with redirect_stdout(StringIO()), h2o.connect(ip=LOOPBACK, port=port, auth=login):
                h2o.no_progress()
                yield folder
        except h2o.exceptions.H2OError as error:
            raise CheckFailed(f"H2O failed: {str(error).strip()[:300]}") from error
        finally:
            server.kill()
            server.wait()


def _command(folder: Path, port: int, password: str) -> list[str]:
    spec = find_spec("h2o")
    assert spec is not None and spec.origin is not None
    (folder / "nodes.txt").write_text(f"{LOOPBACK}:{port}\n", "utf-8")
    (folder / "users.txt").write_text(f"edgetwin: {password}\n", "utf-8")
    options = {
        "jar": Path(spec.origin).parent / "backend" / "bin" / "h2o.jar",
        "ip": LOOPBACK,
        "web_ip": LOOPBACK,
        "port": port,
        "flatfile": "nodes.txt",
        "name": f"edgetwin{os.getpid()}",
        "login_conf": "users.txt",
        "ice_root": folder,
        "nthreads": 1,
    }
    java = ["java", "-Dsys.ai.h2o.telemetry.disabled=true", "-Djava.net.preferIPv4Stack=true"]
    words = [word for key, value in options.items() for word in (f"-{key}", str(value))]
    return [
        *java,
        "-XX:+UseSerialGC",
        *words,
        "-hash_login",
        "-disable_flow",
        "-allow_unsupported_java",
    ]


def _free_ports() -> int:
    """A port for the client. H2O takes the next one too."""
    while True:
        with socket.create_server((LOOPBACK, 0)) as first:
            port: int = first.getsockname()[1]
            with suppress(OSError, OverflowError), socket.create_server((LOOPBACK, port + 1)):
                return port


def _wait(server: subprocess.Popen[bytes], output: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while _READY not in (text := output.read_text("utf-8", "replace")):
        if server.poll() is not None or time.monotonic() > deadline:
            raise CheckFailed(f"H2O did not start; it needs Java 8 to 17. {text.strip()[-300:]}")
        time.sleep(0.2)
