"""What holds for any PyMC model: the distribution, sampling and diagnostics."""
