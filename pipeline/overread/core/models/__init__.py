"""One client for every job, and one small file for each provider."""
