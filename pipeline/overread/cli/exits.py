"""Turn however a command ended into an exit code, so that 0 and 1 mean only what the manual says."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import typer

from overread.cli.options import Exit
from overread.errors import OverreadError, describe_unexpected


def exit_code_of(command: Callable[[], object]) -> int:
    failed_threads = []

    def thread_failed(failure: threading.ExceptHookArgs) -> None:
        failed_threads.append(_explain(failure.exc_value or failure.exc_type()))

    threading.excepthook = thread_failed
    code = _attempt(command)
    if failed_to_print := _attempt(sys.stdout.flush):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
    return next(iter(failed_threads), failed_to_print or code)


def _attempt(action: Callable[[], object]) -> int:
    try:
        action()
    except BaseException as error:  # a panic in polars is no Exception
        return _explain(error)
    return Exit.COMPLETE


def _explain(error: BaseException) -> int:
    match error:
        case SystemExit(code=Exit.INTERRUPTED) | KeyboardInterrupt():
            _say("interrupted; finished work is kept, and the next run goes on from it")
            return Exit.INTERRUPTED
        case SystemExit(code=int(code)) if code == Exit.UNUSABLE or isinstance(error.__context__, typer.Exit):
            return code
        case SystemExit() | typer.Abort() if error.__context__:  # typer exits with 1 on a broken pipe or an EOFError
            return _explain(error.__context__)
        case BrokenPipeError():
            return Exit.OUTPUT_CLOSED
        case OverreadError():
            _say(str(error))
            return Exit.UNUSABLE
        case _:
            _say(f"{describe_unexpected(error)}; its message is withheld, because it may quote patient text")
            return Exit.UNEXPECTED


def _say(words: str) -> None:
    with suppress(OSError):  # the exit code must get out even if this cannot
        print(f"overread: {words}", file=sys.stderr)
