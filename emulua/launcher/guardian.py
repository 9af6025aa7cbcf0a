"""Runs an emulator, and ends it when its launcher dies or asks. Started by path, with:

    guardian.py PREFIX FOLDER tied|detached GRACE_SECONDS COMMAND...

A tied guardian's standard input is a pipe that only the launcher holds, so it closes however the launcher
ends. The file PREFIX.quit asks too, from any process; no process id is ever trusted. The bridge watches that
file as well, and in the time of grace closes its emulator properly if it can, which writes the battery save.
FOLDER is the launch's own, and goes with the emulator.

A reload replaces the emulator under the same guardian, so it keeps its owner:

1. Any process writes PREFIX.NAME.reload, and the guardian starts reloader.py.
2. If the new build is fit, that writes PREFIX.close. The guardian ends the emulator, and removes the file.
3. The reloader prints the new command and variables, and the guardian runs that.
4. When the reloader has ended, the guardian removes the request.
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


def _end(emulator: subprocess.Popen[bytes]) -> None:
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


class _Guardian:
    def __init__(self, prefix: str, folder: str, grace: float, command: list[str]) -> None:
        self._prefix, self._folder, self._grace = Path(prefix), folder, grace
        self._quit, self._closing = Path(f"{prefix}.quit"), Path(f"{prefix}.close")
        self._wake, self._orphaned = threading.Event(), False
        self._reloader: subprocess.Popen[bytes] | None = None
        self._request = Path()
        self._start(command, {})

    def _wake_after(self, wait: Callable[[], object]) -> None:
        def watch() -> None:
            wait()
            self._wake.set()

        threading.Thread(target=watch, daemon=True).start()

    def _start(self, command: list[str], variables: dict[str, str]) -> None:
        self._emulator = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, env=os.environ | variables
        )
        self._wake_after(self._emulator.wait)

    def tie(self) -> None:
        pipe = os.dup(0)  # On Windows, a library that loads would wait for a read of descriptor 0 to end.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

        def await_owner() -> None:
            os.read(pipe, 1)
            self._orphaned = True

        self._wake_after(await_owner)

    def _files(self, ending: str = "") -> list[Path]:
        try:
            names = os.listdir(self._prefix.parent)
        except FileNotFoundError, PermissionError, NotADirectoryError:  # The person may have deleted the folder.
            names = []
        own = f"{self._prefix.name}."
        return [self._prefix.with_name(name) for name in names if name.startswith(own) and name.endswith(ending)]

    def _close(self) -> None:
        try:
            self._emulator.wait(self._grace)
        except subprocess.TimeoutExpired:
            _end(self._emulator) if self._grace else self._emulator.kill()
            self._emulator.wait()

    def _replace(self, reloader: subprocess.Popen[bytes]) -> None:
        import json

        self._close()
        _remove([self._closing])
        if reloader.stdout and (order := reloader.stdout.readline()):
            self._start(*json.loads(order))

    def _tend_reloads(self) -> None:
        if self._reloader and self._reloader.returncode is not None:
            self._reloader.communicate()
            self._reloader = None
            _remove([*self._files(".reloading"), self._request])
        if not self._reloader and (requests := self._files(".reload")):
            self._request = requests[0]
            command = [sys.executable, "-P", "-m", "emulua.launcher.reloader", self._folder, str(self._request)]
            self._reloader = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            self._wake_after(self._reloader.wait)

    def run(self) -> int:
        while True:
            self._wake.wait(_POLL_SECONDS)
            self._wake.clear()
            status = self._emulator.returncode  # First, as either file may be why it has ended.
            if self._quit.exists() or (self._orphaned and status is None):
                break
            if self._reloader and self._closing.exists():
                self._replace(self._reloader)
            elif status is not None:
                return status
            self._tend_reloads()
        if self._reloader:
            self._reloader.kill()
        try:
            self._quit.touch()
        except OSError as error:  # Unlike print, logging survives a standard error that is on the same full disk.
            import logging

            logging.warning("cannot ask the bridge to close its emulator: %r", error)
        self._close()
        _remove(self._files())
        shutil.rmtree(self._folder, ignore_errors=True)
        return 0


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):  # Windows keeps an open file, for a client's sweep.
            path.unlink()


if __name__ == "__main__":
    guardian = _Guardian(sys.argv[1], sys.argv[2], float(sys.argv[4]), sys.argv[5:])
    if sys.argv[3] == "tied":
        guardian.tie()
    sys.exit(guardian.run())
