"""The algorithms behind `linalg`."""
