"""`python -m edgetwin`."""

from edgetwin.cli.main import main

main(prog_name="edgetwin")
