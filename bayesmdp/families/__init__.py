"""Model families, which turn records into a posterior and parameters into a problem."""
