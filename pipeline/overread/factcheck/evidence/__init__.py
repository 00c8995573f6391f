"""What every judge is held to: what kind of study a paper is, whether it applies, and how much it weighs."""
