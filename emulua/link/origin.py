"""Ties a launched emulator's copy of the ROM to the user's file."""

import filecmp
import json
import logging
import os
from pathlib import Path

from emulua.link.messages import Card
from emulua.logs import tolerate
from emulua.paths import Home

_log = logging.getLogger(__name__)

_NOTE = "origin.json"


def stamp(path: str | Path) -> str:
    try:
        status = os.stat(path)
    except OSError as error:
        _log.debug("cannot see a ROM's file: %r", error)
        return "gone"
    return f"{status.st_size}:{status.st_mtime_ns}"


def note(folder: Path, rom: Path, its_stamp: str) -> None:
    (folder / _NOTE).write_text(json.dumps([str(rom), its_stamp]), "ascii")


def read(folder: Path) -> tuple[str, str]:
    """The user's file, and its stamp when it was copied."""
    path, its_stamp = json.loads((folder / _NOTE).read_text("ascii"))
    return path, its_stamp


def symbols(home: Home, card: Card) -> bytes | None:
    """Those that its launch gave it, as launcher/symbols.py packs them."""
    file = home.run / f"{card.launch}.symbols"
    return file.read_bytes() if card.launch and file.exists() else None


def complete(card: Card) -> Card:
    """The bridge knows only the copy."""
    copy = Path(card.rom_path or "")
    if card.launch and copy.parent.name == card.launch:
        with tolerate(_log, "read where a ROM came from", OSError, ValueError):  # The emulator is ending.
            card.rom_path, card.rom_stamp = read(copy.parent)
            card.rom_copy = str(copy)
    return card


def differs(card: Card) -> bool:
    """Whether the user's file, whose stamp has changed, also holds something else."""
    try:
        return not filecmp.cmp(card.rom_path or "", card.rom_copy or "", shallow=False)
    except OSError as error:
        _log.info("cannot compare a ROM with its copy: %r", error)
        return True
