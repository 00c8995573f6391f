"""The classification audit: flatten -> derive -> judge -> repair -> review -> decide."""
