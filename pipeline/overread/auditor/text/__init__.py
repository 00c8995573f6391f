"""What the page text says about a classification: the cues in each segment, and where each quote is."""
