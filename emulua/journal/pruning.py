"""Drops the journal's oldest calls, and the files that only they need. Nothing does this unasked."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from emulua.journal import FILE_NAME
from emulua.journal.reader import Entry, Journal
from emulua.journal.writer import locked, private

# A file is stored a moment before the line that names it.
_FRESH_SECONDS = 60


@dataclass(frozen=True)
class Pruned:
    first_kept: int
    calls: int
    bytes: int


def _survey(journal: Journal, wanted: Callable[[int, Entry], bool]) -> tuple[int, int, set[str]]:
    """The first call to keep, how many come before it, and the files of the rest."""
    first, dropped, files = journal.last_seq(), 0, set[str]()
    for age, entry in enumerate(journal.newest_first()):
        if not dropped and (entry.seq >= first or wanted(age, entry)):
            first = min(first, entry.seq, entry.stretch or first)  # A call replays from where its hold began.
            files.update(entry.files())
        else:
            dropped += 1
    return first, dropped, files


def prune(folder: Path, wanted: Callable[[int, Entry], bool]) -> Pruned:
    """Keep the newest calls, for as long as `wanted` takes them: it gets how many are newer, and the call. The last
    always stays, so that no number is given twice."""
    if not Journal(folder).size():
        return Pruned(0, 0, 0)
    with FileLock(folder / "prune.lock"):
        return _prune(folder, wanted)


def _prune(folder: Path, wanted: Callable[[int, Entry], bool]) -> Pruned:
    """The long work is done before the writers' lock is taken, as every call waits for that."""
    journal, path = Journal(folder), folder / FILE_NAME
    surveyed = journal.size()
    first, dropped, files = _survey(journal, wanted)
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        with open(partial, "wb", opener=private) as kept:
            position = journal.copy_from(first, 0, kept)
            with locked(folder):
                journal.copy_from(first, position, kept)
                for entry in journal.finished_after(surveyed)[0]:
                    files.update(entry.files())
                kept.flush()
                os.fsync(kept.fileno())
                freed = journal.size() - kept.tell()
                kept.close()
                os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    for file in (folder / "files").glob("*"):
        if file.name not in files and file.stat().st_mtime < time.time() - _FRESH_SECONDS:
            freed += file.stat().st_size
            file.unlink()
    return Pruned(first, dropped, freed)
