"""What each of `Processes` runs. It imports little, so that it starts quickly."""

import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

Reply = tuple[Any, str | None]  # a result, or the type of the error that was raised


def serve(connection: Connection) -> None:
    connection.send((None, None))
    while True:
        function, args, kwargs = connection.recv()
        try:
            reply: Reply = function(*args, **kwargs), None
        except Exception as error:
            reply = None, type(error).__name__
        connection.send(reply)


def stop_with(parent: int) -> None:
    """A parent that is killed cannot stop its children."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=stop_with, args=[int(sys.argv[2])], daemon=True).start()
    serve(Connection(int(sys.argv[1])))
