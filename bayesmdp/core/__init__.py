"""The little that every layer shares."""
