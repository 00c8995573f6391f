"""The framework that every job stands on. It knows no job by name."""
