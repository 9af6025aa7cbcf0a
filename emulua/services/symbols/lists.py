"""Lists with a name and an address on each line, as most assemblers and debuggers write them."""

import re

from emulua.services.lines import Lines, UnusableLineError
from emulua.services.symbols import sdcc
from emulua.services.symbols.rows import MARKER, NUMBER, Found, Symbol, checked_name, checked_number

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
    _pattern(r"(?P<memory>[A-Za-z]\w*):(?P<address>X+)(?:-(?P<last>X+))?:(?P<name>[^:]*)(?P<note>:.*)?"),  # Mesen
]
_NO_SYMBOL = re.compile(r"#|SYMBOL TABLE:$|[Uvw] \S+$|[^:]*:\s+file format ")

_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8}))")


def read(lines: Lines) -> Found:
    """The symbols in the file's order."""
    section = "labels"
    found: list[Symbol] = []
    for number, whole in lines:
        line = whole.partition(";")[0].rstrip(" \t")
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1].lower()
        elif line and section in _SECTIONS:
            try:
                if symbol := _read(line, whole):
                    found.append(symbol._replace(constant=True) if _SECTIONS[section] else symbol)
            except UnusableLineError as error:
                lines.skip(number, str(error))
    return sdcc.digest(_mark_constants(found))


def _read(line: str, whole: str) -> Symbol | None:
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
    if not name or kind in ("N", "*UND*") or "d" in fields.get("flags", "") or MARKER.fullmatch(name):
        return None
    if memory not in _SPACES:
        raise UnusableLineError("its kind of memory has no region")
    address, bank = int(fields["address"], 16), int(fields["bank"], 16) if fields.get("bank") else None
    checked_number(address | (bank or 0))
    if not sdcc.is_line(name):
        checked_name(_ESCAPE.sub("_", name))
        name = _ESCAPE.sub(_unescape, name)
    constant = kind in ("A", "a", "*ABS*") or bool(NUMBER.match(name))
    size = max(checked_number(int(fields["last"], 16)) + 1 - address, 0) if fields.get("last") else None
    # In Mesen's comments, a semicolon is text.
    note = whole.split(":", 3)[3].replace("\\n", "\n").strip() if fields.get("note") else None
    return Symbol(name, address, bank, _SPACES[memory], constant or None, size or None, note or None)


def _unescape(escape: re.Match[str]) -> str:
    code = int(escape[1] or escape[2], 16)
    if code < 0xA0 or 0xD800 <= code <= 0xDFFF or code > 0x10FFFF:
        raise UnusableLineError("a name may not have that escape")
    return chr(code)


def _mark_constants(symbols: list[Symbol]) -> list[Symbol]:
    """Only the rest of the file gives RGBDS's away: they have no bank where labels do."""
    if not any(symbol.bank is not None and symbol.address <= 0xFFFF for symbol in symbols):
        return symbols
    return [
        symbol._replace(constant=True) if symbol.bank is None and not symbol.space else symbol for symbol in symbols
    ]
