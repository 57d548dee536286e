"""Checks that say whether to trust a fit."""
