"""Whether a classification's quotes are specific, and are on its pages."""
