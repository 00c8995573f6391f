"""The audit's SQL rules: what they read, what they find, and what is repaired."""
