"""The files by which a bridge knows what its client still wants. bridges/emulua/link/presence.lua reads them."""

import logging
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from emulua.logs import tolerate
from emulua.processes import Threads

_log = logging.getLogger(__name__)

# On Windows, a scanner or the bridge itself may have a file open for a moment.
_TRIES, _PAUSE = 50, 0.005
_BEAT_SECONDS = 0.5


def _persist(action: Callable[[], object]) -> bool:
    """Whether the action was done; False if its file is not there, or stays locked."""
    for _ in range(_TRIES):
        try:
            action()
        except FileNotFoundError:
            break
        except PermissionError as error:
            _log.info("a ticket is in use: %r", error)
            time.sleep(_PAUSE)
        else:
            return True
    return False


class Ticket:
    """The right to run one request. The bridge claims it by renaming it, so only one side can have it."""

    def __init__(self, prefix: str, tag: str) -> None:
        self._issued, self._claimed = f"{prefix}.{tag}.ticket", f"{prefix}.{tag}.claimed"
        with open(self._issued, "wb", buffering=0) as file:
            file.write(b"1")

    def waiting(self) -> bool:
        return os.path.exists(self._issued)

    def lost(self) -> bool:
        return not self.waiting() and not os.path.exists(self._claimed)

    def withdraw(self) -> bool:
        """True if the request has not run, and now never will. Otherwise it is told to stop.

        Emptying comes first because on Windows a rename and a delete that race can both succeed.
        """
        emptied = _persist(lambda: os.truncate(self._issued, 0))
        if emptied and _persist(lambda: os.unlink(self._issued)):
            return True
        self.discard()
        return False

    def discard(self) -> None:
        _persist(lambda: os.unlink(self._claimed))


class Lease:
    """Shows a bridge that this client lives, while a call, a hold or spawned work depends on it."""

    def __init__(self, prefix: str, client: str, threads: Threads | None) -> None:
        self._threads = threads
        #: A call has kept the emulator busy since the last beat.
        self.called = False
        self._path = Path(f"{prefix}.{client}.lease")
        self._closed = threading.Event()
        self.calling = self.holding = self.listening = False
        self._thread = threading.Thread(target=self._beat, name="emulua lease", daemon=True)
        self._thread.start()

    def _beat(self) -> None:
        while not self._closed.wait(_BEAT_SECONDS):
            if self.calling or self.holding or self.listening:
                spinning = self._threads.spinning() if self._threads and (self.calling or self.holding) else None
                seen = "?" if spinning is None else 0 if self.called else spinning
                self.called = self.calling
                with tolerate(_log, "renew a lease", OSError):
                    self._path.write_text(f"{time.monotonic()} {seen}", "ascii")

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        with tolerate(_log, "end a lease", OSError):
            if self.holding or self.listening:
                self._path.write_text("left", "ascii")
            else:
                self._path.unlink(missing_ok=True)
