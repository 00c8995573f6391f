"""Failures that a user can cause and mend. Each message is one line that names the place."""


class OverreadError(Exception):
    """The call cannot go on. The command line prints the message and exits with 2."""


class InputError(OverreadError):
    """A path or frame cannot be used at all. One bad record is not an error: it becomes a row."""


class ConfigError(OverreadError):
    """A setting, a rule file or a model name is wrong."""


class StoreError(OverreadError):
    """The store cannot be opened, written or queried."""


def first_line(error: BaseException) -> str:
    """A library's message without the excerpts that follow it, which may quote patient text."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
