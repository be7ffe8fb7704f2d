"""The HTML page that records a verification."""
