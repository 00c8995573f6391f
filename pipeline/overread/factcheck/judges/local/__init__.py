"""The `local` judge, whose models run in this process."""
