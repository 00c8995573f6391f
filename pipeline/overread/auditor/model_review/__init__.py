"""What a model is asked about the documents that the rules let through."""
