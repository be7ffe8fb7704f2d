"""Public functions that join several stages."""
