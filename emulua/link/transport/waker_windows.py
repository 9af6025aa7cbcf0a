"""The waker for Windows. waker_posix.py says what one does.

Its pipes are named ones, whose random name it leaves in the file `wake`, and a client rings it by an event.
"""

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress

assert sys.platform == "win32"

_UNWANTED_SECONDS = 10
_EVENT_MODIFY_STATE, _ALREADY_EXISTS, _PIPE_CONNECTED = 2, 183, 535
_INBOUND, _OUTBOUND, _FIRST_INSTANCE, _REJECT_REMOTE = 1, 2, 0x80000, 8

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)


def _event_name(prefix: str) -> str:
    return f"Local\\emulua-{os.path.basename(prefix)}"


def _signal(prefix: str, ring: bool) -> bool:
    """False if this bridge has no waker."""
    event = _kernel.OpenEventW(_EVENT_MODIFY_STATE, False, _event_name(prefix))  # A handle fits in an int.
    if event:
        if ring:
            _kernel.SetEvent(event)
        _kernel.CloseHandle(event)
    return bool(event)


def ring(prefix: str) -> None:
    _signal(prefix, ring=True)


def ensure(prefix: str, emulator_pid: int) -> None:
    """Start a waker for this bridge, unless it has one."""
    if _signal(prefix, ring=False):
        return
    import subprocess

    with suppress(FileNotFoundError):
        os.unlink(f"{prefix}.wake")  # Anyone may since have taken the name of a killed waker's pipes.
    waker = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, prefix],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.path.abspath(os.sep),
        creationflags=subprocess.CREATE_NO_WINDOW,
    )
    assert waker.stdout
    with waker.stdout:
        waker.stdout.read(1)
    waker.returncode = 0  # It outlives this client, and nobody waits for it.


def _serve(prefix: str) -> None:
    event = _kernel.CreateEventW(None, False, False, _event_name(prefix))
    if ctypes.get_last_error() == _ALREADY_EXISTS:  # Another client was quicker.
        return
    name = os.urandom(16).hex()
    wake, bell = (
        _kernel.CreateNamedPipeW(
            rf"\\.\pipe\emulua-{name}-{end}", way | _FIRST_INSTANCE, _REJECT_REMOTE, 1, 8, 8, 0, None
        )
        for end, way in (("wake", _OUTBOUND), ("bell", _INBOUND))
    )
    with open(f"{prefix}.wake", "w", encoding="ascii") as file:
        file.write(name)
    os.write(1, b"1")
    giving_up = threading.Timer(_UNWANTED_SECONDS, os._exit, [0])
    giving_up.daemon = True
    giving_up.start()
    for pipe in (wake, bell):
        if not _kernel.ConnectNamedPipe(pipe, None) and ctypes.get_last_error() != _PIPE_CONNECTED:
            return
    giving_up.cancel()
    ctypes.WinDLL("winmm").timeBeginPeriod(1)  # Otherwise the shortest wait is a whole frame.
    byte, moved = ctypes.c_ubyte(), ctypes.c_ulong()
    one_byte = ctypes.byref(byte), 1, ctypes.byref(moved), None
    while _kernel.ReadFile(bell, *one_byte):
        began = time.perf_counter()
        _kernel.WaitForSingleObject(event, byte.value)
        byte.value = min(round((time.perf_counter() - began) * 10_000), 255)
        _kernel.WriteFile(wake, *one_byte)


if __name__ == "__main__":
    _serve(sys.argv[1])
