"""Folders that last as long as a process: a launch's copy of the ROM, and what a replay writes."""

import logging
import shutil
import time
from pathlib import Path

from emulua.errors import EmuluaError
from emulua.logs import tolerate
from emulua.paths import Home
from emulua.processes import process_lives

_log = logging.getLogger(__name__)

_OWNER = "owner.pid"
# A younger folder may not have its owner written yet.
_ORPHAN_SECONDS = 60


def make(home: Home, name: str, owner: int) -> Path:
    folder = home.scratch / name
    try:
        folder.mkdir(mode=0o700, parents=True)
        hand_to(folder, owner)
    except OSError as error:
        remove(folder)
        raise EmuluaError(f"cannot write to {home.scratch}: {error.strerror}") from error
    return folder


def hand_to(folder: Path, owner: int) -> None:
    (folder / _OWNER).write_text(str(owner), "ascii")


def is_owned(folder: Path) -> bool:
    try:
        return process_lives(int((folder / _OWNER).read_text("ascii")))
    except (OSError, ValueError) as error:
        _log.debug("%s has no owner: %r", folder, error)
        return False


def empty(folder: Path) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            remove(path)
        elif path.name != _OWNER:
            with tolerate(_log, "empty a scratch folder", OSError):
                path.unlink()


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        _log.info("could not remove all of %s; a later sweep tries again", folder)


def sweep(home: Home) -> None:
    """Remove what killed owners have left."""
    for folder in home.scratch.glob("*"):
        with tolerate(_log, "sweep a scratch folder", OSError):  # Its owner may be removing it.
            owner = (folder / _OWNER).read_text("ascii") if (folder / _OWNER).exists() else ""
            is_old = time.time() - folder.stat().st_mtime > _ORPHAN_SECONDS
            if not process_lives(int(owner)) if owner.isdigit() else is_old:
                remove(folder)
