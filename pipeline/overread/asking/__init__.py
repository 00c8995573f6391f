"""The user's own model check: a question about each row that survives a filter."""
