"""Fits, priors, and the parts that a family is made of."""
