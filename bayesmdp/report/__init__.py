"""Plots, the HTML report and the explorer. They format results, and own no mathematics."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, submodules=["plots"])[0]
