"""Arguments, printing and exit codes. Commands import the engines late, to keep `--help` quick."""
