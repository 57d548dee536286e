"""A table on disk becomes checked records."""
