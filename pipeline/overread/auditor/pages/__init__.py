"""What the page text shows: whether it can be read, and which type it reads as."""
