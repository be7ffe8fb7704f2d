"""Files to and from `Recording`."""
