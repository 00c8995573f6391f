"""A file for each released format of the store, which makes the files that bring it to the current one."""
