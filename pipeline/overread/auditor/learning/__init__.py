"""Fit a page model to a user's own types and language."""
