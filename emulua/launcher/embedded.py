"""The windowless mGBA: a small host, compiled once against the system's libmgba."""

import hashlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

from emulua import roms
from emulua.errors import EmuluaError
from emulua.launcher.descriptor import Descriptor, Launch, require_no_window
from emulua.paths import BRIDGES, Home

_SOURCE = Path(__file__).with_name("host.c")
_NEEDS = (
    "the embedded mGBA needs a C compiler and libmgba 0.10 or later, with its headers and Lua scripting "
    "(Debian, Ubuntu: sudo apt-get install gcc libmgba-dev; macOS: brew install mgba)"
)
_MISSING_LIBRARY = 127
# Homebrew's on Apple silicon and on Intel, and MacPorts'.
_PREFIXES = ("/opt/homebrew", "/usr/local", "/opt/local") if sys.platform == "darwin" else ()


def _packagers_flags() -> list[str]:
    """The compiler does not look in a package manager's folders."""
    prefixes = filter(None, (os.environ.get("HOMEBREW_PREFIX"), *_PREFIXES))
    prefix = next((prefix for prefix in prefixes if Path(prefix, "include/mgba").is_dir()), None)
    return [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"] if prefix else []


def host_program(rebuild: bool = False) -> Path:
    """The host's path. CC, CFLAGS and LDFLAGS choose another compiler or library."""
    if sys.platform == "win32":
        raise EmuluaError("the embedded mGBA does not run on Windows; load the bridge in mGBA's window instead")
    compiler, flags = shlex.split(os.environ.get("CC", "cc")), os.environ.get("CFLAGS", "")
    libraries = os.environ.get("LDFLAGS", "") + "".join(f" {shlex.quote(flag)}" for flag in _packagers_flags())
    sources = b"".join(map(Path.read_bytes, sorted(_SOURCE.parent.glob("*.c"))))
    key = hashlib.sha256(sources + f"{flags}\n{libraries}".encode()).hexdigest()[:12]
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


def _check(home: Home, rom: Path, window: bool) -> None:
    if roms.is_known(rom) and not roms.is_handheld(rom):
        raise EmuluaError("mGBA runs only Game Boy and GBA games")
    require_no_window("the embedded mGBA", window)
    host_program()


def _command(launch: Launch) -> list[str]:
    save = launch.start_from_save("mgba", launch.source.with_suffix(".sav"), launch.folder / "start.save")
    return [str(host_program()), str(BRIDGES / "mgba.lua"), str(launch.rom), *save]


def _mend(status: int) -> bool:
    """After an upgrade of libmgba, the loader ends the host; on macOS, with SIGABRT."""
    return status in (_MISSING_LIBRARY, 256 - signal.SIGABRT) and bool(host_program(rebuild=True))


DESCRIPTOR = Descriptor("mgba", _check, _command, grace=3, throwaway_grace=0, mend=_mend)
