"""Puts the bridges in a folder whose path outlasts upgrades and virtual environments."""

import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from emulua import code_page
from emulua.errors import EmuluaError
from emulua.paths import BRIDGES, Home

#: Has a line for each installed file, so that a later version can tell those from the user's own. Its first
#: stands for them all.
_RECORD = "emulua/installed.txt"
_PLAIN = set(range(0x20, 0x7F)) - set(b'"\\')
_EARLIER_RECORD = Path(__file__).with_name("installed_before.txt")


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:16]} {name}"


def _wanted(home: Home) -> dict[str, bytes]:
    files = sorted(path for path in BRIDGES.rglob("*") if path.is_file())
    wanted = {path.relative_to(BRIDGES).as_posix(): path.read_bytes() for path in files}
    root = code_page.for_lua(home.root)
    literal = "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03d}" for byte in root + b"/bridges/")
    for name in ("mesen.lua", "mgba.lua"):
        wanted[name] = wanted[name].replace(b'INSTALLED = ""', f'INSTALLED = "{literal}"'.encode())
    if sys.platform == "win32":  # For base/names.lua.
        wanted |= {
            "emulua/code-page.txt": code_page.table(),
            "emulua/utf-8 é.txt": b"",
        }
    record = "".join(f"{_line(name, content)}\n" for name, content in wanted.items())
    record = f"{_line('*', record.encode())}\n{record}"
    # The bridge tries each line: Lua on Windows wants the code page, unless its program asks for UTF-8.
    return wanted | {"emulua/home.txt": os.fsencode(home.root) + b"\n" + root, _RECORD: record.encode()}


def version(home: Home) -> str:
    """As on the card of a bridge that was loaded from a current installation."""
    return _wanted(home)[_RECORD].split()[0].decode()


def require_reachable(home: Home) -> None:
    if not code_page.reachable(home.root):
        raise EmuluaError(
            f"Lua cannot open {home.root}: this Windows' code page lacks a letter in it, and its drive has no short "
            "names. Choose a plain folder, as with `setx EMULUA_HOME C:\\emulua`, and run `emulua setup` in a "
            "new terminal"
        )


def _differing(home: Home, wanted: dict[str, bytes]) -> Iterator[Path]:
    for name, content in wanted.items():
        target = home.bridges / name
        if not target.is_file() or target.read_bytes() != content:
            yield target


def _outdated(home: Home, wanted: dict[str, bytes]) -> Iterator[Path]:
    """Files that another version installed, that this one lacks, and that nobody has changed since."""
    records = [path for path in (_EARLIER_RECORD, home.bridges / _RECORD) if path.is_file()]
    lines = {line for path in records for line in path.read_text("utf-8", "replace").splitlines()}
    names = {line.partition(" ")[2] for line in lines} - wanted.keys()
    for folder, _, files in os.walk(home.bridges):  # This does not enter a link to a folder.
        for path in (Path(folder, file) for file in files):
            name = path.relative_to(home.bridges).as_posix()
            if name in names and not path.is_symlink() and _line(name, path.read_bytes()) in lines:
                yield path


def is_current(home: Home) -> bool:
    return next(_differing(home, _wanted(home)), None) is None


def bridges(home: Home) -> None:
    """Only what differs is written, because Mesen restarts a script whose file changes."""
    wanted = _wanted(home)
    for path in list(_outdated(home, wanted)):
        path.unlink(missing_ok=True)
        for folder in path.parents:
            if folder == home.bridges or any(folder.iterdir()):
                break
            folder.rmdir()
    # The adapters come last, so that such a restart finds every module in place.
    for target in sorted(_differing(home, wanted), key=lambda path: path.parent == home.bridges):
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        target.write_bytes(wanted[target.relative_to(home.bridges).as_posix()])
