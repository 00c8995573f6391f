"""Type every page by its words, and find where the pages disagree with the split."""
