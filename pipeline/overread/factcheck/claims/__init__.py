"""What is to be checked."""
