"""The HTTP API and the review desk."""
