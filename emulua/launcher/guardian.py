"""Runs an emulator, and ends it when its launcher dies or asks. Started by path, with:

    guardian.py PREFIX FOLDER tied|detached GRACE_SECONDS COMMAND...

A tied guardian's standard input is a pipe that only the launcher holds, so it closes however the launcher
ends. The file PREFIX.quit asks too, from any process; no process id is ever trusted. The bridge watches that
file as well, and in the time of grace closes its emulator properly if it can, which writes the battery save.
FOLDER is the launch's own, and goes with the emulator.
"""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS, _CLOSE_SECONDS = 0.05, 3


def _end(emulator: "subprocess.Popen[bytes]") -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(emulator.pid)
        family = [parent, *parent.children(recursive=True)]  # A launcher script starts the real program.
        if sys.platform == "win32":  # Without /F, this closes the window as the user would.
            subprocess.run(["taskkill", "/T", "/PID", str(emulator.pid)], capture_output=True, check=False)
        else:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
        for process in psutil.wait_procs(family, timeout=_CLOSE_SECONDS)[1]:
            process.kill()


def _guard(prefix: str, folder: str, tied: bool, grace: float, command: list[str]) -> int:
    quit_file, wake = Path(f"{prefix}.quit"), threading.Event()
    emulator = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def wake_after(wait: Callable[[], object]) -> None:
        wait()
        wake.set()

    threading.Thread(target=wake_after, args=[emulator.wait], daemon=True).start()
    if tied:
        pipe = os.dup(0)  # On Windows, a library that loads would wait for a read of descriptor 0 to end.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=wake_after, args=[lambda: os.read(pipe, 1)], daemon=True).start()
    while not wake.wait(_POLL_SECONDS) and not quit_file.exists():
        pass
    if emulator.returncode is not None and not quit_file.exists():
        return emulator.returncode
    try:
        quit_file.touch()
    except OSError as error:  # Unlike print, logging survives a standard error that is on the same full disk.
        import logging

        logging.warning("cannot ask the bridge to close its emulator: %r", error)
    try:
        emulator.wait(grace)
    except subprocess.TimeoutExpired:
        _end(emulator) if grace else emulator.kill()
        emulator.wait()
    for path in quit_file.parent.glob(f"{Path(prefix).name}.*"):
        with suppress(FileNotFoundError, PermissionError):  # Windows keeps an open file, for a client's sweep.
            path.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(_guard(sys.argv[1], sys.argv[2], sys.argv[3] == "tied", float(sys.argv[4]), sys.argv[5:]))
