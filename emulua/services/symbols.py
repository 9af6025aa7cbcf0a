"""Reads symbol files. docs/formats.md lists what is accepted."""

import re
from typing import Any, NamedTuple

from emulua.services.lines import Lines, UnusableLineError


class Symbol(NamedTuple):
    name: str
    #: On the CPU's bus, or an offset into `space` if there is one.
    address: int
    bank: int | None = None
    #: A region's name.
    space: str | None = None
    #: A number, which must label no code.
    constant: bool | None = None


# The names in capitals are from Mesen 1 and Mesen-S, and the rest are Mesen 2's MemoryType.
_MESEN_MEMORIES = {
    "rom": "P PRG GBPRG NesPrgRom SnesPrgRom GbPrgRom GbaPrgRom SmsPrgRom PcePrgRom",
    "sram": "S W SAVE GBSRAM NesSaveRam NesWorkRam SnesSaveRam GbCartRam GbaSaveRam SmsCartRam PceSaveRam",
    "ram": "R NesInternalRam SmsWorkRam PceWorkRam",
    "wram": "WORK GBWRAM SnesWorkRam GbWorkRam",
    "hram": "GBHRAM GbHighRam",
    "ewram": "GbaExtWorkRam",
    "iwram": "GbaIntWorkRam",
    None: "G REG GBREG NesMemory SnesMemory SnesRegister GameboyMemory GbaMemory SmsMemory PceMemory",
}
_SPACES = {name.lower(): space for space, names in _MESEN_MEMORIES.items() for name in names.split()}

#: Whether each section that has names has constants. Only WLA and bsnes write sections.
_SECTIONS = {"labels": False, "symbol": False, "definitions": True}


def _pattern(source: str) -> re.Pattern[str]:
    """X stands for a hex digit, and a space for any run of spaces and tabs."""
    return re.compile(source.replace("X", "[0-9A-Fa-f]").replace(" ", "[ \t]++"))


# 64-bit tools pad an address with zeros, or extend its sign.
_WIDE = "(?:0{8}|f{8})?(?P<address>X{8})"
#: The first that fits reads a line.
_DIALECTS = [
    # objdump -t, whole and as the GBA decompilations cut it down
    _pattern(_WIDE + r" [lgu] X{8} (?P<name>.+)"),
    _pattern(_WIDE + r"\s(?P<flags>[\sA-Za-z!]{7})\s(?P<kind>[.*]\S+|\w+) X{8,16} (?:\.hidden )?(?P<name>.+)"),
    _pattern(_WIDE + r" (?:X{8,16} )?(?P<kind>[A-Za-z]) (?P<name>.+)"),  # nm
    # RGBDS, WLA and no$. What follows the name is ignored, unless the "name" is a column of numbers.
    _pattern(r"(?:(?P<bank>X+):)?(?P<address>X+) (?(bank)|(?!X{4,} ))(?P<name>[^\s,]+)(?:,X+)?(?: .*)?"),
    _pattern(r"(?i:al (?:C:)?)(?P<address>X+) \.?(?P<name>\S+)"),  # ld65's VICE labels
    _pattern(r"(?P<memory>[A-Za-z]\w*):(?P<address>X+)(?:-X+)?:(?P<name>[^:]*)(?::.*)?"),  # Mesen
]
_NO_SYMBOL = re.compile(r"#|SYMBOL TABLE:$|[Uvw] \S+$|[^:]*:\s+file format ")

_MARKER = re.compile(
    r"""\.?gcc2_compiled\.|__gnu_compiled_\w+|\$[atdx](?:\..*)?    # GCC's, and ARM's mapping symbols
    | \.(?:text|data|rodata|bss|arm|thumb|code|pool|image) | \.[a-z]+:[0-9A-Fa-f]+(?::\w+)?    # sections, and no$'s
    | [AC]\$[^$]*\$.*    # SDCC's source lines
    | [+-]+ | :(?:pos|neg)_\w+ | 0    # anonymous labels, and armips' first line
    """,
    re.VERBOSE,
)
#: Sizes and bank numbers, which WLA, SDCC and ld65 write as if they were addresses.
_NUMBER = re.compile(r"_sizeof_|l__[A-Z]|___bank_|__\w+_(?:SIZE|FILEOFFS)__$")
_NAME = re.compile(r"(?!\d)[\w.@$:?][\w.@$:?#-]*")
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8}))")


def parse(data: bytes) -> dict[str, Any]:
    """The symbols in the file's order. One name may have several places."""
    if data.startswith(b"\x7fELF"):
        raise ValueError("this is an ELF file, not a list of symbols; make one with `nm game.elf > game.sym`")
    lines, section = Lines(data), "labels"
    found: list[Symbol] = []
    for number, whole in lines:
        line = whole.partition(";")[0].rstrip(" \t")
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1].lower()
        elif line and section in _SECTIONS:
            try:
                if symbol := _read(line):
                    found.append(symbol._replace(constant=True) if _SECTIONS[section] else symbol)
            except UnusableLineError as error:
                lines.skip(number, str(error))
    if not found:
        raise lines.refusal("the file has no symbols in a known format (RGBDS, WLA, no$gba, nm, objdump, ld65, Mesen)")
    symbols = dict.fromkeys(_mark_constants(found))
    rows = [
        {field: value for field, value in zip(Symbol._fields, symbol, strict=True) if value is not None}
        for symbol in symbols
    ]
    return {"symbols": rows} | lines.report()


def _read(line: str) -> Symbol | None:
    """None for a line that is well formed but names nothing."""
    for dialect in _DIALECTS:
        if match := dialect.fullmatch(line):
            break
    else:
        if _NO_SYMBOL.match(line):
            return None
        if line[:5].upper() == "BOOT:":
            raise UnusableLineError("the boot ROM has no region")
        raise UnusableLineError('expected a hex address and a name, as in "01:4A20 name"')
    fields = match.groupdict()
    name, kind, memory = fields["name"].strip(" \t"), fields.get("kind"), fields.get("memory", "G").lower()
    if not name or kind in ("N", "*UND*") or "d" in fields.get("flags", "") or _MARKER.fullmatch(name):
        return None
    if memory not in _SPACES:
        raise UnusableLineError("its kind of memory has no region")
    address, bank = int(fields["address"], 16), int(fields["bank"], 16) if fields.get("bank") else None
    if (address | (bank or 0)) >> 32:
        raise UnusableLineError("a number is over 32 bits")
    if not _NAME.fullmatch(_ESCAPE.sub("_", name)):
        raise UnusableLineError("that is not a valid name")
    constant = kind in ("A", "a", "*ABS*") or bool(_NUMBER.match(name))
    return Symbol(_ESCAPE.sub(_unescape, name), address, bank, _SPACES[memory], constant or None)


def _unescape(escape: re.Match[str]) -> str:
    code = int(escape[1] or escape[2], 16)
    if code < 0xA0 or 0xD800 <= code <= 0xDFFF or code > 0x10FFFF:
        raise UnusableLineError("a name may not have that escape")
    return chr(code)


def _mark_constants(symbols: list[Symbol]) -> list[Symbol]:
    """Mark those that only the rest of the file gives away: RGBDS's have no bank where labels do, and SDCC's
    `b_main` is the bank of `_main`."""
    banked = {symbol.name for symbol in symbols if symbol.bank is not None and symbol.address <= 0xFFFF}
    if not banked:
        return symbols
    return [
        symbol._replace(constant=True)
        if (symbol.bank is None and not symbol.space) or (symbol.name.startswith("b_") and symbol.name[1:] in banked)
        else symbol
        for symbol in symbols
    ]
