"""Appends to a game's file of labels, which machine/symbols/labels.lua reads. docs/names.md has the format."""

import logging
import os
import re
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout
from pydantic import Field

from emulua.logs import tolerate
from emulua.paths import Home

_log = logging.getLogger(__name__)

_HEADER = b"emulua labels 1\n"
_MOST_BYTES = 16 << 20
_LOCK_SECONDS = 5
_CHANGE = re.compile(rb"^([^\t:\n]*:?0x[0-9A-Fa-f]{1,8})\t([^\t\n]*)\t.*\n", re.MULTILINE)


def _file(home: Home, identity: str) -> Path:
    return home.labels / f"{identity}.txt"


def append(
    identity: Annotated[str, Field(pattern=r"^[A-Za-z0-9%_-]+$")],
    line: Annotated[str, Field(pattern=r"^[^\n]+\n$")],
    since: Annotated[int, Field(ge=0)],
) -> None:
    """`since` is how much of the file the asker had read. If the line follows that, this was asked before."""
    file, change = _file(Home(), identity), line.encode()
    try:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(file.with_suffix(".lock"), timeout=_LOCK_SECONDS), file.open("a+b") as labels:
            size = labels.seek(0, os.SEEK_END)
            if size + len(change) > _MOST_BYTES:
                raise ValueError(f"{file} has reached {_MOST_BYTES >> 20} MiB; delete its outdated lines")
            labels.seek(max(min(since, size) - 1, 0))
            unread = labels.read()
            if b"\n" + change in unread:
                return
            # A writer that was killed, or an editor, may have left a line open.
            ending = _HEADER[size:] if since == 0 and _HEADER.startswith(unread) else b"\n" * (unread[-1:] != b"\n")
            labels.write((ending if size else _HEADER) + change)
    except Timeout as error:
        raise ValueError(f"the label was not kept: another emulua has held {error.lock_file} too long") from error
    except OSError as error:
        raise ValueError(f"the label was not kept: {error.filename or file}: {error.strerror}") from error


def count(home: Home, identity: str) -> int:
    """How many labels a game has; none if its file cannot be read."""
    data = b""
    with tolerate(_log, "count a game's labels", OSError):
        data = _file(home, identity).read_bytes()
    if not data.partition(b"\n")[0].rstrip().endswith(_HEADER.rstrip()):
        return 0
    name_at: dict[bytes, bytes] = {}
    place_of: dict[bytes, bytes] = {}
    for place, name in _CHANGE.findall(data):
        place_of.pop(name_at.pop(place, b""), None)
        if name:
            name_at.pop(place_of.get(name, b""), None)
            name_at[place], place_of[name] = name, place
    return len(name_at)
