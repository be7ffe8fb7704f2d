"""Inertia and damping from a recording: the PINN, the UKF and the ODE fit."""
