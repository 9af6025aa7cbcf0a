"""The file transport. watchdog wakes it, and a poll stands behind that."""

import itertools
import logging
import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from watchdog.events import FileCreatedEvent, FileMovedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from emulua.link import wire
from emulua.link.messages import Card
from emulua.link.transport import Transport
from emulua.logs import tolerate
from emulua.paths import Home

if sys.platform == "win32":
    from emulua.link.transport import waker_windows as waker
else:
    from emulua.link.transport import waker_posix as waker

_log = logging.getLogger(__name__)

# Events can be lost, or come 10 ms late on macOS, so the poll starts quick and then slows.
_FIRST_POLL, _SLOWEST_POLL = 0.002, 0.05
_INBOX_RETRY = 0.001


class _Arrivals(FileSystemEventHandler):
    """Wakes a waiting thread when a file comes into a folder."""

    def __init__(self, folder: str) -> None:
        #: One for `receive` and one for `wait`, which run on different threads.
        self.event, self.idle_event = threading.Event(), threading.Event()
        self._folder = folder
        self._observer: BaseObserver | None = None
        self._watched: int | None = None

    def on_any_event(self, event: FileSystemEvent) -> None:
        self.event.set()
        self.idle_event.set()

    def watch(self) -> None:
        """Start, or start again: deleting the folder silently ends a watch."""
        with tolerate(_log, "watch for replies", OSError):  # Out of watches, or no folder just now: the poll serves.
            identity = os.stat(self._folder).st_ino
            if self._observer and identity == self._watched and all(e.is_alive() for e in self._observer.emitters):
                return
            self.close()
            observer = Observer()
            observer.schedule(self, self._folder, event_filter=[FileCreatedEvent, FileMovedEvent])
            observer.start()
            self._observer, self._watched = observer, identity

    def close(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer = None


class FileLink:
    name: Transport = "file"

    def __init__(self, home: Home, card: Card, client: str) -> None:
        self._prefix, self._replies = f"{home.run}/{card.boot}", f"{home.replies}/{card.boot}"
        self._emulator_pid = card.pid
        self._client, self._names, self._staging = client, itertools.count(), ""
        self._unsent: deque[bytes] = deque()
        self._staged = False
        #: Files to delete once a reply is in, among them replies that may yet come for calls that gave up.
        self._litter: deque[str] = deque(maxlen=64)
        self._expected = ""
        self._arrivals = _Arrivals(str(home.replies))
        self._arrivals.watch()

    def post(self, packet: bytes) -> None:
        self._unsent.append(packet)

    def _flush(self) -> None:
        """Put the next packet in the inbox, unless another client's is still there."""
        try:
            if not self._staged:
                self._staging = f"{self._prefix}.{self._client}.{next(self._names)}.request"
                with open(self._staging, "wb") as file:
                    file.write(self._unsent[0])
                self._staged = True
            with tolerate(_log, "start a waker", OSError):  # This file system may have no pipes.
                waker.ensure(self._prefix, self._emulator_pid)
            if sys.platform == "win32":
                os.rename(self._staging, f"{self._prefix}.inbox")
            else:
                os.link(self._staging, f"{self._prefix}.inbox")  # Unlike rename, it never replaces.
                self._litter.append(self._staging)
            with tolerate(_log, "ring the waker", OSError):
                waker.ring(self._prefix)
        except FileExistsError:
            return
        except PermissionError as error:
            _log.info("cannot post a request yet: %r", error)
            return
        except FileNotFoundError as error:
            _log.info("the meeting folder has lost a request: %r", error)
            self._staged = False
            return
        self._staged = False
        self._unsent.popleft()

    def receive(self, tag: str, part: int, timeout: float) -> dict[str, Any] | None:
        deadline, pause = time.monotonic() + timeout, _FIRST_POLL
        path = f"{self._replies}.{tag}.{part}"
        if path == self._expected:
            pause = _SLOWEST_POLL
            self._arrivals.watch()
        self._expected = path
        while True:
            self._arrivals.event.clear()
            if self._unsent:
                self._flush()
            try:
                with open(path, "rb") as file:
                    data = file.read()
            except FileNotFoundError, PermissionError:
                left = deadline - time.monotonic()
                if left <= 0:
                    return None
                self._arrivals.event.wait(min(left, _INBOX_RETRY if self._unsent else pause))
                pause = min(pause * 2, _SLOWEST_POLL)
                continue
            self._expected = ""
            self._litter.append(path)
            self._tidy()
            return wire.decode(data)

    def _tidy(self) -> None:
        for path in list(self._litter):
            # A reply that is not there may yet come, so its name is kept.
            with tolerate(_log, "remove a request or a reply", OSError), suppress(FileNotFoundError):
                os.unlink(path)
                self._litter.remove(path)

    def wait(self, timeout: float) -> None:
        self._arrivals.idle_event.wait(min(timeout, _SLOWEST_POLL) if self._unsent else timeout)
        self._arrivals.idle_event.clear()

    def forget(self, replied: bool) -> None:
        if self._expected and not replied:
            self._litter.append(self._expected)
        if self._staged:
            self._litter.append(self._staging)
        self._unsent.clear()
        self._staged, self._expected = False, ""

    def close(self) -> None:
        self._tidy()
        self._arrivals.close()
