"""A timed sleep for a bridge whose Lua has none, which a new request cuts short.

The bridge writes a time-out in milliseconds, as one byte, to the pipe `bell`, and blocks reading the pipe
`wake`. A client writes a zero byte to `bell` when it has posted a request. The waker answers on `wake`, with
the time slept in tenths of a millisecond.

It is a process of its own, so that a suspended client cannot leave the emulator blocked. If it dies, the
bridge reads the end of the pipe and goes on without it.
"""

import errno
import os
import select
import sys
import time
from contextlib import ExitStack, suppress

_IDLE_SECONDS = 600


def ring(prefix: str) -> None:
    try:
        with open(os.open(f"{prefix}.bell", os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as bell:
            bell.write(b"\0")
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        _remove_pipes(prefix)  # The waker was killed; without its pipes, another is started.


def _remove_pipes(prefix: str) -> None:
    for name in ("wake", "bell"):
        with suppress(FileNotFoundError):
            os.unlink(f"{prefix}.{name}")


def ensure(prefix: str, emulator_pid: int) -> None:
    """Start a waker for this bridge, unless it has one."""
    if os.path.exists(f"{prefix}.bell"):
        return
    import subprocess

    pipes: list[int] = []
    with ExitStack() as opened, suppress(FileExistsError):  # Another client was quicker.
        for name in ("bell", "wake"):
            os.mkfifo(f"{prefix}.{name}", 0o600)
            pipes.append(os.open(f"{prefix}.{name}", os.O_RDWR))
            opened.callback(os.close, pipes[-1])
        command = [sys.executable, "-I", "-S", __file__, prefix, *map(str, [*pipes, emulator_pid])]
        quiet = subprocess.DEVNULL
        subprocess.run(command, pass_fds=pipes, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", check=False)


def _serve(prefix: str, bell: int, wake: int, emulator_pid: int) -> None:
    rung, heard, checked = False, time.monotonic(), time.monotonic()
    began: float | None = None
    deadline = 0.0
    while time.monotonic() - heard < _IDLE_SECONDS:
        wait = 1 if began is None else max(deadline - time.monotonic(), 0)
        data = os.read(bell, 4096) if select.select([bell], [], [], wait)[0] else b""
        now = time.monotonic()
        for byte in data:
            heard = now
            if byte:
                began, deadline = now, now + byte / 1000
            else:
                rung = True
        if began is not None and (rung or now >= deadline):
            os.write(wake, bytes([min(round((now - began) * 10_000), 255)]))
            rung, began = False, None
        if now - checked > 1:
            checked = now
            os.kill(emulator_pid or os.getpid(), 0)  # Signal 0 only asks whether it lives.
            if not os.path.samestat(os.fstat(bell), os.stat(f"{prefix}.bell")):
                return
    _remove_pipes(prefix)


if __name__ == "__main__" and os.fork() == 0:  # The parent ends at once, so no client has a child to reap.
    os.setsid()
    with suppress(FileNotFoundError, ProcessLookupError):  # Its bridge, or its emulator, has gone.
        _serve(sys.argv[1], *map(int, sys.argv[2:]))
