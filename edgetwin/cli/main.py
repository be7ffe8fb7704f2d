"""The `edgetwin` command: finds the subcommand, and turns errors into exit statuses."""

import logging
from importlib import import_module

import click

from edgetwin.errors import EdgetwinError, InputError
from edgetwin.progress import log

COMMANDS = (
    "demo", "simulate", "inspect", "identify", "train", "compare", "evaluate",
    "export", "flash", "verify", "hil", "doctor",
)  # fmt: skip


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from rich import get_console

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        get_console().out(prefix + record.getMessage(), highlight=False)


class _Commands(click.Group):
    """Each command is the object `command` of the module with its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"edgetwin.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except EdgetwinError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly when its reader has gone
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            click.echo(f"error: {place}{error.strerror or error}.", err=True)
            ctx.exit(InputError.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edgetwin")
def main() -> None:
    """From a power converter's recordings to verified microcontroller code.

    Exit status: 0 done or passed; 1 a check failed; 2 bad input or usage;
    3 device, link or toolchain trouble.
    """
    import rich

    rich.reconfigure(stderr=True)
    log.handlers = [_Notes()]
    log.propagate = False
    log.setLevel(logging.INFO)
