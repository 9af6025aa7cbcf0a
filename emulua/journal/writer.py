"""Appends to the journal, and so gives each call its number."""

import hashlib
import json
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import lock_descriptor, unlock_descriptor

from emulua.errors import EmuluaError
from emulua.journal import FILE_NAME, FORMAT
from emulua.journal.reader import Journal
from emulua.link.messages import Card, Request
from emulua.result import Result

_LOCK_SECONDS = 10


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Shuts out other processes and threads alike, since each opens the lock file for itself."""
    path = os.path.join(folder, FILE_NAME)
    if not os.path.exists(path):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock, deadline = (
        private(f"{path}.lock", os.O_RDWR | os.O_CREAT),
        time.monotonic() + _LOCK_SECONDS,
    )
    try:
        while not lock_descriptor(lock, blocking=False):
            if time.monotonic() > deadline:
                raise OSError(0, "another emulua has kept it locked")
            time.sleep(0.001)
        try:
            yield
        finally:
            unlock_descriptor(lock)
    finally:
        os.close(lock)


class Writer:
    def __init__(self, folder: Path, via: str, symbols_of: Callable[[Card], bytes | None] = lambda card: None) -> None:
        self._folder, self._via, self._symbols_of = folder, via, symbols_of
        #: For each launched bridge, the file that has its symbols.
        self._symbols: dict[str, str | None] = {}
        self._path = str(folder / FILE_NAME)
        #: The file's size after this writer's last line. If it is the same, nobody else has written.
        self._size = -1
        self._last_seq = 0

    def _append(self, kind: str, fields: dict[str, Any], seq: int | None = None) -> int:
        """Write one line. A call has no `seq` yet, and gets the next."""
        with locked(self._folder), open(self._path, "a+b", buffering=0, opener=private) as file:
            size, start = file.seek(0, os.SEEK_END), b""
            if size != self._size:
                self._last_seq = max(self._last_seq, Journal(self._folder).last_seq())
                if size:  # A writer that was killed, or met a full disk, may have left half a line.
                    file.seek(size - 1)
                    start = b"" if file.read(1) == b"\n" else b"\n"
            number = self._last_seq + 1 if seq is None else seq
            record = {"seq": number, "type": kind, "v": FORMAT} | {k: v for k, v in fields.items() if v is not None}
            line = start + json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
            if file.write(line) != len(line):
                raise OSError(0, "the disk is full")
            self._size, self._last_seq = size + len(line), max(self._last_seq, number)
            return number

    def begin(self, request: Request, card: Card, identity: str | None, frame: int | None) -> int:
        fields = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "via": self._via,
            "description": request.description,
            "code": request.code,
            "script": request.script,
            "timeout_ms": request.timeout_ms,
            "roomy": request.roomy or None,
            "unsafe": request.unsafe or None,
            "emulator": card.id,
            "boot": card.boot,
            "rom": card.rom,
            "rom_hash": card.rom_hash,
            "rom_path": card.rom_path,
            "identity": identity,
            "frame": frame,
        }
        try:
            return self._append("call", fields)
        except OSError as error:
            raise EmuluaError(f"the journal in {self._folder} cannot be written: {error.strerror}") from error

    def _store(self, data: bytes, suffix: str) -> str:
        """Keep a picture or a checkpoint, once, under a name made from its content."""
        name = hashlib.sha256(data).hexdigest()[:32] + suffix
        path = self._folder / "files" / name
        try:
            os.utime(path)  # A prune leaves fresh files alone.
        except FileNotFoundError:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
            try:
                with open(partial, "wb", opener=private) as file:
                    file.write(data)
                os.replace(partial, path)
            finally:
                partial.unlink(missing_ok=True)
        return name

    def _symbols_file(self, card: Card) -> str | None:
        name = self._symbols.get(card.boot)
        if card.launch and (card.boot not in self._symbols or (name and not Journal(self._folder).file(name).exists())):
            packed = self._symbols_of(card)
            self._symbols[card.boot] = self._store(zlib.compress(packed, 1), ".symbols") if packed else None
        return self._symbols.get(card.boot)

    def finish(self, result: Result, card: Card, identity: str | None, seconds: float) -> None:
        """The call has run, so a failure here must not lose its result: it becomes a notice."""
        reply = result.reply
        try:
            checkpoint = reply.checkpoint and {
                "file": self._store(zlib.compress(reply.checkpoint.state, 1), ".checkpoint"),
                **reply.checkpoint.model_dump(exclude={"state"}, exclude_defaults=True),
            }
            fields = {
                "outcome": reply.outcome,
                "text": reply.text,
                "output": reply.output or None,
                "notices": reply.notices or None,
                "cut": reply.cut or None,
                "digest": result.digest() if reply.cut else None,
                "output_digest": reply.output_digest,
                "pictures": [self._store(png, ".png") for png in result.pictures] or None,
                "ms": round(seconds * 1000, 1),
                "boot": card.boot,
                "reloads": card.reloads or None,
                "symbols": self._symbols_file(card),
                "rom_hash": reply.rom_hash,
                "identity": identity,
                "frame": reply.start_frame,
                "end_frame": reply.frame,
                "stretch": reply.stretch,
                "looked_back": reply.looked_back or None,
                "checkpoint": checkpoint,
                "states": [self._store(zlib.compress(state, 1), ".state") for state in reply.states] or None,
            }
            self._append("result", fields, reply.seq)
        except OSError as error:
            reply.notices.append(f"this result is not in the journal: {error.strerror}")
