"""Reads the journal, in time that depends on what is asked for and not on the journal's length."""

import json
import logging
import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, BinaryIO

from emulua.errors import EmuluaError
from emulua.journal import FILE_NAME, FORMAT

_log = logging.getLogger(__name__)

_BATCH = 1000


@dataclass
class Entry:
    """A call's line, with its result's line laid over it."""

    seq: int
    time: str
    description: str
    code: str
    emulator: str
    boot: str
    timeout_ms: int
    via: str
    script: str | None = None
    roomy: bool = False
    unsafe: bool = False
    rom: str | None = None
    rom_hash: str | None = None
    rom_path: str | None = None
    identity: str | None = None
    frame: int | None = None
    #: None while the call runs, and for ever if its client died.
    outcome: str | None = None
    text: str = ""
    output: str = ""
    notices: list[str] = field(default_factory=list)
    cut: bool = False
    digest: str | None = None
    output_digest: str | None = None
    pictures: list[str] = field(default_factory=list)
    ms: float | None = None
    end_frame: int | None = None
    stretch: int | None = None
    looked_back: bool = False
    checkpoint: dict[str, Any] | None = None
    states: list[str] = field(default_factory=list)
    reloads: int = 0
    symbols: str | None = None

    @property
    def kind(self) -> str:
        return self.emulator.rpartition("-")[0]

    def files(self) -> list[str]:
        return [*self.pictures, *self.states, *filter(None, [self.symbols, (self.checkpoint or {}).get("file")])]

    def shown(self) -> str:
        """Printed lines, then the values or the error."""
        verdict = "" if self.outcome == "ok" else f"{(self.outcome or 'no result').replace('_', ' ')}: "
        return "\n".join(part for part in (self.output, verdict + self.text) if part)


_FIELDS = {entry_field.name for entry_field in fields(Entry)}
Record = dict[str, Any]
Buffer = mmap.mmap | bytes


def _parse(line: bytes) -> Record | None:
    """None for what a killed writer left."""
    try:
        record = json.loads(line)
    except ValueError as error:
        _log.info("a damaged line of the journal is skipped: %s", error)
        return None
    if not isinstance(record, dict) or not isinstance(record.get("seq"), int) or "type" not in record:
        return None
    if record.get("v") != FORMAT:
        raise EmuluaError(f"call #{record['seq']} was journalled by a later release; upgrade emulua")
    return record


def _entry(call: Record, result: Record | None) -> Entry:
    try:
        return Entry(**{key: value for key, value in (call | (result or {})).items() if key in _FIELDS})
    except TypeError as error:
        raise EmuluaError(f"the journal's line for call #{call['seq']} lacks some of its fields") from error


def _forwards(data: Buffer, position: int) -> Iterator[tuple[Record, int]]:
    """Each whole line from a line's start, with the position after it."""
    while (end := data.find(b"\n", position)) >= 0:
        record, position = _parse(data[position:end]), end + 1
        if record:
            yield record, position


def _backwards(data: Buffer) -> Iterator[Record]:
    end = len(data)
    while end > 0:
        start = data.rfind(b"\n", 0, end - 1) + 1
        record, end = _parse(data[start:end]), start
        if record:
            yield record


def _seek(data: Buffer, seq: int) -> int:
    """The start of a line at or before that call's. Calls are written in the order of their numbers."""
    low, high = 0, len(data)
    while high - low > 4096:
        middle = (low + high) // 2
        start = data.find(b"\n", middle) + 1
        calls = (record for record, _ in _forwards(data, start) if record["type"] == "call")
        call = next(calls, None) if 0 < start < high else None
        if call and call["seq"] <= seq:
            low = start
        else:
            high = middle
    return low


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / FILE_NAME

    @contextmanager
    def _data(self) -> Iterator[Buffer]:
        if not self.size():
            yield b""
            return
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data

    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def last_seq(self) -> int:
        with self._data() as data:
            return next((record["seq"] for record in _backwards(data) if record["type"] == "call"), 0)

    def newest_first(self) -> Iterator[Entry]:
        results: dict[int, Record] = {}
        with self._data() as data:
            for record in _backwards(data):
                if record["type"] == "call":
                    yield _entry(record, results.pop(record["seq"], None))
                else:
                    results[record["seq"]] = record

    def between(self, first: int, last: int) -> list[Entry]:
        calls: dict[int, Record] = {}
        results: dict[int, Record] = {}
        with self._data() as data:
            for record, position in _forwards(data, _seek(data, first)):
                seq = record["seq"]
                if first <= seq <= last:
                    (calls if record["type"] == "call" else results)[seq] = record
                elif seq > last and record["type"] == "call":
                    for slow in calls.keys() - results.keys():
                        at = data.find(b'\n{"seq":%d,"type":"result"' % slow, position - 1)
                        if at >= 0 and (found := _parse(data[at + 1 : data.find(b"\n", at + 1)])):
                            results[slow] = found
                    break
        return [_entry(call, results.get(seq)) for seq, call in calls.items()]

    def each(self, first: int, last: int) -> Iterator[Entry]:
        """As `between`, with only a few of them in memory."""
        with self._data() as data:
            oldest = next((record["seq"] for record, _ in _forwards(data, 0) if record["type"] == "call"), first)
        for start in range(max(first, oldest), min(last, self.last_seq()) + 1, _BATCH):
            yield from self.between(start, min(start + _BATCH - 1, last))

    def copy_from(self, first: int, position: int, into: BinaryIO) -> int:
        """Copy the whole lines of that call and the later ones, past a position. Gives the position to go on from."""
        with self._data() as data:
            for record, end in _forwards(data, position or _seek(data, first)):
                if record["seq"] >= first:
                    into.write(data[data.rfind(b"\n", 0, end - 1) + 1 : end])
                position = end
        return position

    def finished_after(self, position: int) -> tuple[list[Entry], int]:
        """The calls whose results were written past a position, and the position to go on from."""
        finished = []
        with self._data() as data:
            position = min(position, len(data))
            for record, end in _forwards(data, position):
                position = end
                if record["type"] == "result":
                    finished += self.between(record["seq"], record["seq"])
        return finished, position

    def file(self, name: str) -> Path:
        return self.folder / "files" / Path(name).name

    def read_file(self, name: str) -> bytes:
        try:
            return self.file(name).read_bytes()
        except FileNotFoundError as error:
            raise EmuluaError(f"the journal's file {self.file(name)} has been deleted") from error

    def fingerprint(self, name: str) -> str:
        from emulua.pictures import fingerprint

        return fingerprint(self.read_file(name))

    def _inflate(self, name: str, what: str) -> bytes:
        try:
            return zlib.decompress(self.read_file(name))
        except zlib.error as error:
            raise EmuluaError(f"{what} in {self.folder} is damaged: {error}") from error

    def checkpoint(self, entry: Entry) -> bytes | None:
        return self._inflate(entry.checkpoint["file"], f"the checkpoint of #{entry.seq}") if entry.checkpoint else None

    def states(self, entry: Entry) -> list[bytes]:
        return [self._inflate(name, f"a state that #{entry.seq} loaded") for name in entry.states]

    def symbols(self, entry: Entry) -> bytes | None:
        """Those that its emulator was launched with."""
        return self._inflate(entry.symbols, f"the symbol file of #{entry.seq}") if entry.symbols else None
