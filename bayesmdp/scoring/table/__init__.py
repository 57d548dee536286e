"""The exact value of a table in an MDP."""
