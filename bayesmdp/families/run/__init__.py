"""A run of fish whose level all sites share."""
