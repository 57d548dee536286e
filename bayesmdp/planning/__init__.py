"""Problem in, policy and bounds out."""
