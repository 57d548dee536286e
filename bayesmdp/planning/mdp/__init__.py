"""Solvers for MDPs, a file for each algorithm."""
