"""Rules as SQL files: reading them, and running them over a batch."""
