"""Grid and converter plants, their faults and their sensors."""
