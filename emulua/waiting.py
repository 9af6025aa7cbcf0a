"""Waiting for what an emulator does in its own time."""

import time
from collections.abc import Callable


def until[T](look: Callable[[], T | None], seconds: float, pause: float = 0.005) -> T | None:
    deadline = time.monotonic() + seconds
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(pause)
    return found
