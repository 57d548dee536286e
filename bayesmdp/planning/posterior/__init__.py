"""One policy for a whole ensemble."""
