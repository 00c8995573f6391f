"""What is done with a store between runs: diff, export, report, compact, forget, recover and schedule."""
