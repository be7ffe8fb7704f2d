"""Replay and closed-loop tests of a flashed image, and their verdicts."""
