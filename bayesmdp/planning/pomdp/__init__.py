"""Solvers for POMDPs, a file for each algorithm."""
