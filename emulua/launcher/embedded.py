"""Compiles the windowless mGBA host, once, against the system's libmgba."""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

from emulua.errors import EmuluaError

_SOURCE = Path(__file__).with_name("host.c")
_NEEDS = (
    "the embedded mGBA needs a C compiler and libmgba 0.10 or later, with its headers and Lua scripting "
    "(Debian, Ubuntu: sudo apt-get install gcc libmgba-dev). Without them, load the bridge in an emulator "
    "of your own: `emulua setup` prints the steps"
)


def host_program(rebuild: bool = False) -> Path:
    """The host's path. CC, CFLAGS and LDFLAGS choose another compiler or library."""
    if sys.platform == "win32":
        raise EmuluaError(
            "the embedded mGBA does not run on Windows; launch mesen or bizhawk, or load the bridge in "
            "mGBA's window (`emulua setup` prints the steps)"
        )
    compiler, flags = shlex.split(os.environ.get("CC", "cc")), os.environ.get("CFLAGS", "")
    libraries = os.environ.get("LDFLAGS", "")
    key = hashlib.sha256(_SOURCE.read_bytes() + f"{flags}\n{libraries}".encode()).hexdigest()[:12]
    program = platformdirs.user_cache_path("emulua", appauthor=False, ensure_exists=True) / f"mgba-host-{key}"
    if program.exists() and not rebuild:
        return program
    with FileLock(program.with_name("build.lock")):
        if rebuild or not program.exists():
            partial = program.with_suffix(".partial")
            command = [*compiler, "-O2", *shlex.split(flags), str(_SOURCE), "-o", str(partial)]
            try:
                subprocess.run(
                    [*command, *shlex.split(libraries), "-lmgba"],
                    check=True,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                )
            except FileNotFoundError as error:
                raise EmuluaError(f"{compiler[0]} is not installed: {_NEEDS}") from error
            except subprocess.CalledProcessError as error:
                raise EmuluaError(f"{_NEEDS}. The compiler said:\n{error.stderr[:600]}") from error
            os.replace(partial, program)
    return program
