"""Emulators, serial links and probes. Knows images, not models."""
