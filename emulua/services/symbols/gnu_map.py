"""The map that GNU ld writes for `-Map`."""

import re
from collections.abc import Iterator

from emulua.services.lines import Lines, UnusableLineError
from emulua.services.symbols.rows import Found, Symbol, best_first, bus_address, checked_name, obscurity

HEADING = "Linker script and memory map"
_HEX = r"0x([0-9A-Fa-f]++)"
#: One that names no file is an output section.
_SECTION = re.compile(rf"(\S++)\s++{_HEX}\s++{_HEX}(?:\s++load address .*|\s++(.+))?")
_WRAPPED = re.compile(rf"{_HEX}\s++{_HEX}")
_ENTRY = re.compile(rf"{_HEX}\s++(?!0x|\(size before|ASSERT\b)(.+)")
_ASSIGNMENT = re.compile(r"(?:(?:PROVIDE|HIDDEN|PROVIDE_HIDDEN) ?\()?(\S++)\s++[-+*/&|<>]*+=\s++(.+)")
#: With -ffunction-sections and -fdata-sections, these are all that a map shows of statics.
_OWN_SECTION = re.compile(
    r"\.(?:text|s?data|rodata|s?bss)\.(?:(?:startup|unlikely|hot|exit|rel\.ro|rel)\.)?+(?:local\.)?+"
    r"(?!(?:startup|unlikely|hot|exit|ro|local|__stub|cst\d+)$|(?:.*\.)?str\d+\.\d+$)([A-Za-z_][\w.]*)"
)


def read(lines: Lines) -> Found:
    ranked: list[tuple[tuple[int, ...], Symbol]] = []
    own: dict[int, Symbol] = {}
    output = range(0)
    for number, line in _body(lines):
        try:
            if (match := _SECTION.fullmatch(line)) and not line.startswith(("0x", "*fill*")):
                start, size = bus_address(int(match[2], 16)), bus_address(int(match[3], 16))
                if not match[4]:
                    output = range(start, start + size)
                elif size and (named := _OWN_SECTION.fullmatch(match[1])):
                    own[start] = Symbol(named[1], start, size=size)
            elif (match := _ENTRY.fullmatch(line)) and not match[2].startswith(". "):
                address = bus_address(int(match[1], 16))
                if assignment := _ASSIGNMENT.fullmatch(match[2]):
                    name = checked_name(assignment[1])
                    is_label = assignment[2].rstrip(")") in (".", "ABSOLUTE (.") and address in output
                    ranked.append(((2, obscurity(name)), Symbol(name, address, constant=not is_label or None)))
                else:
                    name = checked_name(match[2].partition("(")[0])  # C++ names come with their parameters
                    section = own.pop(address, None)
                    symbol = section if section and section.name == name else Symbol(name, address)
                    ranked.append(((0, obscurity(name)), symbol))
        except UnusableLineError as error:
            lines.skip(number, str(error))
    return Found(best_first([*ranked, *(((1,), symbol) for symbol in own.values())]))


def _body(lines: Lines) -> Iterator[tuple[int, str]]:
    """The map proper, without the discarded sections before it. A long name is joined to its numbers."""
    rest, previous, is_whole = iter(lines), "", False
    next(line for _, line in rest if line.startswith(HEADING))
    for number, line in rest:
        line = line.rstrip()
        is_whole = is_whole or line.startswith("OUTPUT(")
        yield number, f"{previous} {line}" if _WRAPPED.match(line) else line
        previous = line if len(line.split(maxsplit=1)) == 1 else "0x"
    if not is_whole:
        raise ValueError("the map is cut short: it has no OUTPUT line")
