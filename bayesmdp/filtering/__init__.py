"""The forward filter, smoother and likelihood gradient, on plain arrays."""
