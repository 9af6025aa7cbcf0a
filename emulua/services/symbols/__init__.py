"""Reads symbol files and debug information. docs/formats.md lists what is accepted."""

from collections.abc import Callable
from typing import Any

from emulua.services.lines import Lines
from emulua.services.symbols import gnu_map, ld65, lists, sdcc
from emulua.services.symbols.rows import Found, Symbol
from emulua.services.symbols.source_lines import pack

_MOST_TEXT_MIB = 64
_MOST_ELF_MIB = 128
_FORMATS = "RGBDS, WLA, no$gba, nm, objdump, ld65, Mesen, SDCC, a GNU ld map, ELF"


def parse(data: bytes) -> dict[str, Any]:
    """One name may have several places. Of the names for one place, the first is the one to show."""
    is_elf = data.startswith(b"\x7fELF")
    most = _MOST_ELF_MIB if is_elf else _MOST_TEXT_MIB
    if len(data) > most << 20:
        raise ValueError(f"the file is over the limit of {most} MiB")
    found, report = _read_elf(data) if is_elf else _read_text(data)
    rows = [
        {field: value for field, value in zip(Symbol._fields, symbol, strict=True) if value is not None}
        for symbol in dict.fromkeys(found.symbols)
    ]
    lines = pack(found.by_address, found.by_offset)
    return {"symbols": rows} | report | ({"lines": lines} if lines["files"] else {})


def _read_elf(data: bytes) -> tuple[Found, dict[str, Any]]:
    from emulua.services.symbols import elf  # pyelftools is slow to import

    return elf.read(data)


def _read_text(data: bytes) -> tuple[Found, dict[str, Any]]:
    lines = Lines(data)
    read = _reader(lines)
    found = read(lines)
    if not found.symbols:
        lack = f"the file has no symbols in a known format ({_FORMATS})"
        raise lines.refusal(lack if read is lists.read else "the file has no symbols")
    return found, lines.report()


def _reader(lines: Lines) -> Callable[[Lines], Found]:
    definitions = others = 0
    for _, line in lines:
        if ld65.HEADING.match(line):
            return ld65.read
        if line.startswith(gnu_map.HEADING):
            return gnu_map.read
        # A .noi has no heading, and in a plain list DEF is an address.
        if sdcc.DEFINITION.match(line):
            definitions += 1
        elif not line.startswith(sdcc.IGNORED):
            others += 1
    return sdcc.read if definitions > others else lists.read
