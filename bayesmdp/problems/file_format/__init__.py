"""The parts of Cassandra's `.pomdp` and `.mdp` format, for `read_problem` and `write_problem`."""
