"""Compile C for a target, and call a host build from Python."""
