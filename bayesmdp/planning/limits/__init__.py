"""The best policy whose measures stay within limits."""
