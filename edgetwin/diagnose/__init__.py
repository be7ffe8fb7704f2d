"""Fault classification: features, LightGBM, tuning and explanation."""
