"""Plots, the HTML report and the explorer. They format results, and own no mathematics."""
