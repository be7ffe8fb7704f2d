"""From a power converter's recordings to verified microcontroller code. See `edgetwin.api`."""
