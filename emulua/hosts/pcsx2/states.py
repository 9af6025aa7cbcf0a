"""States, through a slot of emulua's own. PINE answers "good" at once whatever follows, so each is confirmed: a save
by its file, and a load by a mark in unused RAM, which it wipes."""

import configparser
import logging
import os
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import platformdirs
import psutil

from emulua import processes, waiting
from emulua.errors import EmuluaError
from emulua.hosts.pcsx2 import pine
from emulua.logs import tolerate

_log = logging.getLogger(__name__)

#: The person's own go up to 10.
SLOT = 200
SECONDS = 6
# The kernel ends below this span, and games begin above it. Cheats keep code there, so the mark goes among zeros.
_SPARE, _SPARE_BYTES, _CLEAR = 0xF0000, 0x10000, 256


def _data_folders() -> list[Path]:
    """No command tells where they are."""
    user = Path.home()
    base = platformdirs.user_documents_path() if sys.platform == "win32" else platformdirs.user_config_path()
    found = [base / "PCSX2", user / ".var/app/net.pcsx2.PCSX2/config/PCSX2"]
    for process in processes.named("pcsx2"):
        with tolerate(_log, "look into a PCSX2's process", psutil.Error):
            variables, program = process.environ(), Path(process.exe())
            own = variables.get("XDG_CONFIG_HOME") or Path(variables.get("HOME", user), ".config")
            found += [Path(own, "PCSX2"), program.parent, Path(variables.get("APPIMAGE", program)).with_name("PCSX2")]
    return found


def _folders() -> set[Path]:
    folders = set()
    for data in _data_folders():
        settings = configparser.RawConfigParser(strict=False)
        with tolerate(_log, "read PCSX2's settings", configparser.Error, ValueError):
            settings.read(data / "inis/PCSX2.ini", "utf-8-sig")
        folders.add(data / settings.get("Folders", "Savestates", fallback="sstates"))
    return folders


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    file.with_name(f"{file.name}.backup").unlink(missing_ok=True)


def _saved(connection: pine.Pine, serial: str) -> Path:
    folders = _folders()

    def files() -> list[Path]:
        return [file for folder in folders for file in folder.glob(f"*.{SLOT}.p2s") if file.name.startswith(serial)]

    for old in files():
        _remove(old)
    connection.ask(bytes([pine.SAVE, SLOT]))
    whole = waiting.until(lambda: list(filter(zipfile.is_zipfile, files())), SECONDS, 0.02)
    if not whole:
        raise EmuluaError(
            f"PCSX2 wrote no state within {SECONDS} s, to any of {', '.join(sorted(map(str, folders)))}; it makes none "
            "in its BIOS, or while the game uses a memory card"
        )
    return whole[0]


def save(connection: pine.Pine, serial: str) -> bytes:
    file = _saved(connection, serial)
    state = file.read_bytes()
    _remove(file)
    return state


def load(connection: pine.Pine, serial: str, state: bytes) -> bool:
    if not zipfile.is_zipfile(BytesIO(state)):
        return False
    clear = connection.read(_SPARE, _SPARE_BYTES).rfind(bytes(_CLEAR))
    if clear < 0:
        raise EmuluaError("cheats fill the RAM in which a load is confirmed, so none was made")
    at, mark = _SPARE + clear + _CLEAR // 2, os.urandom(8)
    file = _saved(connection, serial)  # Only that shows the slot's file.
    try:
        file.write_bytes(state)
        connection.write(at, mark)
        connection.ask(bytes([pine.LOAD, SLOT]))
        if waiting.until(lambda: connection.read(at, len(mark)) != mark, SECONDS, 0.02):
            # The mark goes while the rest of RAM is still loading. A save waits its turn after that.
            _saved(connection, serial)
            return True
        connection.write(at, bytes(len(mark)))
        return False
    finally:
        _remove(file)
