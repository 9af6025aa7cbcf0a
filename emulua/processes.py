"""What can be learned of another process."""

import logging
import os
import time
from contextlib import suppress

import psutil

_log = logging.getLogger(__name__)

# The share of a core that a spinning thread gets even on a loaded machine, and an idle window does not use.
_SPINNING = 0.15


def process_lives(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


class Threads:
    """Watches the threads of a process, or if its id is not known, of the program with that name."""

    def __init__(self, pid: int, name: str) -> None:
        self._pid, self._names = pid, (name, f"{name}.exe")
        self._used: dict[int, float] = {}
        self._when = time.monotonic()

    def spinning(self) -> int | None:
        """How many have kept busy since this was last asked; None if they cannot be seen."""
        try:
            self._pid = self._pid or next(p.pid for p in psutil.process_iter(["name"]) if p.info["name"] in self._names)
            used = {thread.id: thread.user_time + thread.system_time for thread in psutil.Process(self._pid).threads()}
        except (psutil.Error, StopIteration) as error:
            _log.debug("cannot see the threads of %s: %r", self._names[0], error)
            return None
        before, began = self._used, self._when
        self._used, self._when = used, time.monotonic()
        return sum(now - before.get(thread, now) >= (self._when - began) * _SPINNING for thread, now in used.items())


def named(program: str) -> list[psutil.Process]:
    """Those whose name has this in it, in any case."""
    return [process for process in psutil.process_iter(["name"]) if program in (process.info["name"] or "").lower()]


def holder_of(file_name: str, likely: str) -> int:
    """The process that has a file of that name open, or 0. Those with `likely` in their names are asked first."""
    for process in dict.fromkeys([*named(likely), *psutil.process_iter()]):
        with suppress(psutil.AccessDenied, psutil.NoSuchProcess):
            if any(os.path.basename(file.path) == file_name for file in process.open_files()):
                return process.pid
    return 0


def udp_ports(process: psutil.Process) -> set[int]:
    return {connection.laddr.port for connection in process.net_connections("udp") if connection.laddr}


def command_of(pid: int) -> list[str] | None:
    try:
        return psutil.Process(pid).cmdline() if pid else None
    except psutil.Error as error:
        _log.info("cannot see how process %d was started: %r", pid, error)
        return None
