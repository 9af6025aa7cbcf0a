"""The symbol files beside a ROM, parsed for its bridge."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import msgpack

from emulua import roms, services
from emulua.errors import EmuluaError
from emulua.source import one_line, printable

#: The richest first.
_SUFFIXES = (".dbg", ".elf", ".sym", ".noi", ".mlb", ".lbl")
_LAST_RESORT = (".map",)
NONE: bytes = msgpack.packb([])


@dataclass
class Symbols:
    #: MessagePack: a list of `{"file": name, "parsed": what the symbols service gives}`.
    packed: bytes = NONE
    #: For the launch's message.
    notes: list[str] = field(default_factory=list)


def find(rom: Path, name: str) -> list[Path]:
    """`name` is the ROM's own, which for a zip is another."""

    def found(suffixes: tuple[str, ...]) -> list[Path]:
        choices = ((rom.with_name(name + suffix), rom.with_name(rom.stem + suffix)) for suffix in suffixes)
        firsts = (next(filter(os.path.isfile, files), None) for files in choices)
        return [file for file in firsts if file and file != rom]

    return found(_SUFFIXES) or found(_LAST_RESORT)


def load(rom: Path, name: str) -> Symbols:
    files, counts, problems = [], [], []
    for file in find(rom, name):
        try:
            if file.stat().st_size > roms.MOST_BYTES:
                raise EmuluaError(f"it is over the limit of {roms.MOST_BYTES >> 20} MiB")
            entry = {"file": printable(file.name), "parsed": services.call("symbols", {"data": file.read_bytes()})}
            files.append(msgpack.packb(entry))
            counts.append(f"{entry['file']} ({len(entry['parsed']['symbols'])})")
        except (EmuluaError, OSError, ValueError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            problems.append(f"{printable(file.name)} was not loaded: {one_line(cause, 120)}")
    packed = msgpack.Packer().pack_array_header(len(files)) + b"".join(files)
    return Symbols(packed, [f"symbols: {', '.join(counts)}"] * bool(counts) + problems)
