"""Models to a C library and a harness image."""
