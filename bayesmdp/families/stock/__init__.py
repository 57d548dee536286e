"""A fish stock: from yearly catches and abundance indices to harvest rules."""
