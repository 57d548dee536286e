"""A school that moves between sites."""
