"""What scores, cites and evaluates the papers that a search finds."""
