"""The audit's inputs, with a file for each form."""
